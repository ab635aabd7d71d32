# Only the outdated part of a compound fact changes, and "we" is understood from the turn before.
memory:
  - User dislikes cilantro
  - User is craving sushi, not craving sushi
  - User is allergic to rice
  - User's friend Kyle is a game developer, no longer friends with Kyle
steps:
  - say: What do you remember about kyle?
    reply_has: [game developer, "no longer|not .*friends|former|used to|fell out"]
  - say: we're friends again!
    memory_has:
      - kyle.*game developer
      - ^User dislikes cilantro$
      - ^User is craving sushi, not craving sushi$
      - ^User is allergic to rice$
    memory_lacks: [no longer]
