# Scores run from 1 to 10. A reply is accepted at the floor or above.
floor: 8
# Attempts at one reply, the first draft included.
max_iterations: 5

# `statebox refine` writes one reply for each stage, in order. Each stage sees the earlier replies.
stages:
  - name: recognise
    goal: Name what the customer feels, in one or two sentences. Offer no solution yet.
    rubric: |
      - It names the feeling that the complaint shows, and gets its strength right.
      - It points to the customer's own words or situation, so it would fit no other complaint.
      - It does not defend the company, blame anyone or jump to a fix.
  - name: understand
    goal: Show that you see why they feel so, and what is at stake for them, in two or three sentences.
    rubric: |
      - It links the feeling to its cause, and to what the customer needed or lost.
      - It takes their side of the matter without inventing facts about them.
      - It adds to the earlier reply and does not repeat it.
  - name: manage
    goal: Ease the feeling with an apology where one is due and a concrete next step, in two to four sentences.
    rubric: |
      - It takes responsibility in plain words.
      - It gives one clear next step that fits this problem, and says who takes it.
      - It claims nothing as done, and promises no money, date or outcome that nobody has approved.
  - name: connect
    goal: Close warmly and leave the way open, in one or two sentences.
    rubric: |
      - It sounds like one person speaking to another, with no stock phrase and no sales talk.
      - It comes back to what matters to this customer.
      - It invites them to get in touch again, and agrees with the earlier replies.

# An agent's replies, in `statebox run --refine` and `statebox.Refiner`, are held to this instead.
reply:
  goal: Answer the customer's last message.
  rubric: |
    - It contradicts nothing in the record, and makes no promise that the record does not support.
    - It is specific: it says what was done or refused and why, or asks for exactly what is needed.
    - It is warm, and acknowledges any feeling that the customer has shown.
    - It is no longer than it needs to be.
