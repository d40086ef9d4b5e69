"""A loopback server that follows the providers' documented behaviour and keeps a bill.

    with StandIn() as server:
        ...  # base_url: server.url, for openai, anthropic and openai_compatible alike
        assert len(server.bill) == 100

It serves Chat Completions, Responses, Files and Batches, Messages and Message Batches. It refuses
with 400 the parameters and schemas that the documentation rules out.

What happened
    bill        a `Call` for every billed request, live or in a batch
    calls       a `Call` for every well-formed request that reached a model, billed or not
    seen        (endpoint, headers) of every HTTP request; `count(endpoint)` counts them
    batches     {id: batch}, deleted ones too, each with .api, .state, .custom_ids, .deleted
    files       {id: file} that OpenAI holds now, uploads and results
    rejected    the number of calls over the rate limit; `peak` is the most calls in flight

A `Call` has .api (chat, responses, messages), .mode (live, batch), .model, .system, .user,
.records (the JSON array of rows in the user prompt, or []), .schema, .files (bytes), .body,
.custom_id and, once billed, .text and .usage (input, output, cache_read, cache_write, where input
includes the cached tokens). A token is four characters.

Settings, as arguments or attributes, which may change at any time
    answer      function from a `Call` to the reply: text, a JSON value, None for the default,
                `Say(text, ending="truncated" or "refused")`, or an `Error(status, code, message,
                headers)`, which in a batch goes to the error file. `default_answer(call)` fits the
                schema and depends on the row's content alone. Text is cut at the output limit.
    latency     seconds for a live call, or a function of the `Call`
    limit       `TokenBucket(rate, burst)`, `FixedWindow(calls, seconds)` or `SlidingWindow(...)`
    retry_after whether a 429 from `limit` has that header (True)
    key         the only key accepted (None: any, and Chat Completions needs none)
    models      the only models known (None: any)
    context     the most input tokens (None)
    credit      how many more requests can be billed (None: no end)
    hold        keep batches open until `finish` (False: a batch ends at the first look at it)
    done_on_cancel  requests that a cancelled batch still finishes (0)
    queue_limit the most requests in open batches; OpenAI accepts one more batch and fails it
    shuffle     results come in a seeded random order (True)
    omit        function of a `Call`: true leaves its line out of the results, although billed
    page_size   the most items on a page of a listing (100)
    skew        seconds by which the server's clock is ahead (0)

Acts
    finish(batch_id=None, done=None)    end one or all open batches; with `done`, only that many
                                        requests are run and the rest expire
    fail(endpoint, Error(...) or status)    answer with an error
    drop(endpoint)                      close the connection without a reply
    cut(endpoint)                       close it halfway through the reply
    block(endpoint) -> gate             stop there: `gate.wait()` returns once a client has arrived,
                                        and `gate.release()` lets the server go on

The last four take `when` ("before" or "after" the server has acted), `skip` (requests to let
through first) and `times` (1; `math.inf` for ever). A request blocked "before" is still carried
out on release, even if its client has died, unless you call `gate.release(abandon=True)`.
Endpoints: live, upload, create, list, look, download, cancel, delete, list_files.
"""

from standin.answers import default_answer
from standin.calls import Call, Error, Say
from standin.limits import FixedWindow, SlidingWindow, TokenBucket
from standin.server import StandIn

__all__ = [
    "Call",
    "Error",
    "FixedWindow",
    "Say",
    "SlidingWindow",
    "StandIn",
    "TokenBucket",
    "default_answer",
]
