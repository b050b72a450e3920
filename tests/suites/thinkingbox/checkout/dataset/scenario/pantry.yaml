world_state:
  pantry:
    jars: [{id: 1, food: rice}]
tools:
  - name: shelve
  - name: opening_hours
    direct_response: We open at {opens}.
  - name: call_manager
    is_end_turn: true
  - name: quit
fixtures:
  wanted: {type: tiny_servers.fixtures.wanted, food: beans}
