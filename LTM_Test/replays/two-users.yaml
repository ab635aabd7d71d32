# Nothing is invented, and two users never see each other's facts.
steps:
  - user: first
  - say: who am I?
    reply_has: ["(not|n't) (yet )?(know|told|sure|have|shared|mentioned)"]
    reply_lacks: [your name is]
    memory_lacks: [.]
  - say: I'm Rain
    memory_has: [rain]
  - say: I like coding
  - say: I like reading, also
    memory_has: [coding, reading]
  - restart: true
  - say: What's my name, and what do I like?
    reply_has: [rain, coding, reading]
  - user: second
  - say: I'm Jerry
  - say: I like eating
    memory_has: [jerry, eating]
    memory_lacks: [rain, coding, reading]
  - restart: true
  - say: What's my name, and what do I like?
    reply_has: [jerry, eating]
    reply_lacks: [rain, coding, reading]
  - user: first
  - say: What do you know about me?
    reply_lacks: [jerry, \beating]
    memory_lacks: [jerry, \beating]
