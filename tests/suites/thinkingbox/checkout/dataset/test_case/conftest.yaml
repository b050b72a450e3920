fixtures:
  wanted: {type: tiny_servers.fixtures.wanted, food: overridden by the scenario}
  counter: {type: tiny_servers.fixtures.Counter}
  session_client: {type: thinkingbox.common.SessionClientFixture, endpoint: unused}
