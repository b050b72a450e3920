test_cases:
  - uid: broken
    scenario: pantry
    query: Hello.
    test_code: |
      def __tb_test_fn(x, judge):
          assert x.effects["pantry"]["no such key"]
