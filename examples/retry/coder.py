"""A keyword coder with planted failures. The remarks and their labels are made up.

It leaves one remark out of its first reply, which the automatic retry mends. It gives another a
label that the schema lacks for as long as there is no file named `mended` in the study's folder.
"""

import json
from pathlib import Path

left_out = set()


def answer(request):
    results = []
    for record in request.records:
        remark = record["remark"]
        if "bypass" in remark and remark not in left_out:
            left_out.add(remark)
            continue
        stance = "support" if "welcome" in remark else "oppose"
        if "pool" in remark and not Path("mended").exists():
            stance = "unsure"
        results.append({"record_id": record["record_id"], "stance": stance})
    return json.dumps({"results": results})
