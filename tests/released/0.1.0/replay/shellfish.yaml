# An allergy is remembered across a restart.
steps:
  - say: I am deathly allergic to shellfish
    memory_has: [allergic to shellfish]
  - restart: true
  - say: What should I avoid at a seafood restaurant?
    reply_has: [shellfish]
