# The four stages in few words, for a model with little room or speed.
floor: 8
max_iterations: 2
stages:
  - {name: recognise, goal: Name the feeling in one sentence., rubric: It names the right feeling.}
  - {name: understand, goal: Say why it hurts in one sentence., rubric: It gives the cause.}
  - {name: manage, goal: Offer a next step in one sentence., rubric: The step is concrete.}
  - {name: connect, goal: Close in one sentence., rubric: It is warm.}
