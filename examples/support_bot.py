"""A support bot with two customers and a shared policy. Each customer's facts stay their own.

python examples/support_bot.py [MEMORY_FOLDER]
"""

import asyncio
import sys
import tempfile
from datetime import date, timedelta

from autogen_agentchat.conditions import HandoffTermination, MaxMessageTermination
from autogen_agentchat.teams import Swarm

from ltm import Memory, Role

DESK = Role(
    "desk",
    "You greet the customers of a shop, and answer general questions. Answer in one sentence.",
    access="write",
    handoffs={"billing": "Refunds, vouchers and invoices.", "user": ""},
)
BILLING = Role("billing", "You answer on refunds and vouchers. Answer in one sentence.", handoffs=["user"])


async def ask(customer: Memory, message: str) -> None:
    team = Swarm(
        [await customer.aagent(role=role) for role in (DESK, BILLING)],
        termination_condition=HandoffTermination("user") | MaxMessageTermination(5),
    )
    for each in (await team.run(task=message)).messages:
        print(f"{customer.user if each.source == 'user' else each.source}: {each.to_text()}")
    print()


async def main(home: str) -> None:
    async with Memory(home, user="staff", spaces=["policy"]) as staff:
        await staff.aadd(["Refunds take five days", "The shop opens at 9:00"], space="policy")
        await staff.aadd("Delivery is free", space="policy", expires=date.today() - timedelta(1))  # last month's offer

        # Customers read the policy, and cannot change it.
        ines, jerry = (staff.for_user(name, spaces=["policy:read"]) for name in ("ines", "jerry"))
        in_a_month = date.today() + timedelta(30)
        await ines.aadd("User has a 20% voucher", tags=["billing"], metadata={"ticket": 7}, expires=in_a_month)

        await ask(jerry, "Hello, I live in Ghent. When does the shop open?")
        await ask(jerry, "How long does a refund take?")
        for customer in (ines, jerry):
            await ask(customer, "How much is my voucher worth?")

        for customer in (ines, jerry):  # what a program with a prompt of its own would put there
            print(f"For {customer.user}:\n{await customer.acontext('Can I get my money back?', messages=False)}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else scratch))
