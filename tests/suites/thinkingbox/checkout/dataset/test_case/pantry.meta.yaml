$history:
  earlier:
    - {T: Text, message_id: first, role: user, content: Shelve the tea.}
    - {T: Text, role: assistant, content: A private thought., metadata: {tag: think}}
    - T: ParallelToolCall
      tool_calls: [{T: ToolCall, name: shelve, arguments: {food: tea}, id: call_tea}]
    - {T: ToolResponse, name: shelve, content: '{"status": "ok"}', id: call_tea}
    - {T: Text, role: assistant, content: The tea is shelved.}
    - {T: Text, message_id: later, role: user, content: This is past the end.}
