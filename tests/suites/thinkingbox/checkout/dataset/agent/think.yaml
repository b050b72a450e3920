system_instructions: Help the customer, and end your last message with <DONE>.
builtin_tools:
  - name: RaiseAlarm
    is_end_turn: true
    description: Report something suspicious.
    input_schema: {type: object, properties: {}}
