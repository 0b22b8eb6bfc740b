name: table2
outputs:
  table2:
    kind: table
    caption: "Table 2: State definition and routing, with the Block transform"
    baseline: statevc_transform=block
    rank_within_parts: true
    cite: false
    parts:
      - title: State definition
        rows:
          - {label: Separate GMMs + same-index, method: separate_gmms, sweep: {matching: index}}
          - {label: Separate GMMs + Hungarian, method: separate_gmms, sweep: {matching: hungarian}}
          - {label: Shared GMM, method: statevc, sweep: {transform: block}}
      - title: Frame-level routing
        rows:
          - {label: Hard routing, method: statevc, sweep: {transform: block, routing: hard}}
          - {label: Soft routing, method: statevc, sweep: {transform: block}}
