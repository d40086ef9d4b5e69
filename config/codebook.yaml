# The definitions follow the Congressional Research Service's notes on its policy areas.
name: Policy topics
unit: the title of a bill introduced in the US Congress
variables:
  topic:
    definition: The policy area that best describes the main subject of the bill.
    categories:
      - label: defense
        definition: >-
          Military operations, spending, facilities, procurement, weapons and personnel;
          intelligence; war powers; veterans' issues.
      - label: health
        definition: >-
          Diagnosis, treatment and prevention of disease; health services and funding, including
          Medicare and Medicaid; health personnel and medical education; drugs; health insurance.
      - label: taxation
        definition: >-
          Income, excise, property, inheritance and employment taxes; tax administration and
          collection.
      - label: education
        definition: >-
          Elementary, secondary, higher and special education; school administration; teaching;
          costs and student aid.
      - label: crime
        definition: >-
          Criminal offenses, investigation, prosecution and sentencing; corrections; juvenile
          crime; law enforcement; controlled substances.
      - label: transportation
        definition: >-
          All modes of transport, their funding and safety; Coast Guard; infrastructure; travel
          and tourism.
      - label: energy
        definition: >-
          All sources and supplies of energy; efficiency and conservation; prices; power
          transmission; public utilities.
      - label: immigration
        definition: >-
          Immigration and naturalization, and their enforcement; customs and border protection;
          refugees and asylum; visas; foreign labor.
