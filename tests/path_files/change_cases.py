"""Model-labelled notes: a question, what was said in January, and what was said in June.

In `changed` the later note is the answer. In `kept` it is about something else, or adds to the first, which stays true.
The rule for a later value was chosen on TUNING alone.
"""

from typing import NamedTuple


class Notes(NamedTuple):
    changed: list[tuple[str, str, str]]
    kept: list[tuple[str, str, str]]


TUNING = Notes(
    changed=[
        ("Where do I live?", "I live in London", "I live in Tromsø"),
        ("Where does the user work?", "I work at Google.", "I work at a small bakery called Brødhuset."),
        ("What car do I drive?", "I drive a Toyota Corolla.", "I drive an old Lada."),
        ("Who is my manager?", "My manager is John Smith.", "I now report to Oyelaran."),
        ("How much is the rent?", "The rent is $1,200 a month.", "The rent went up to 1,350."),
        ("Which Postgres does billing use?", "Billing uses Postgres 15.", "We upgraded billing to Postgres 17."),
        ("What is my phone number?", "My phone number is 555-0142.", "New phone number: 555-0199."),
        ("When is the standup?", "The standup is at 9:00 every morning.", "Standup is at 10:30."),
        ("Which editor do I use?", "My editor of choice is VS Code.", "I switched to Helix as my editor."),
        ("What is my favourite colour?", "My favourite colour is blue.", "My favourite colour is ochre."),
        ("How much do I weigh?", "I weigh 84 kg.", "I'm down to 78 kg."),
        ("Who is my dentist?", "My dentist is Dr. Brown.", "I see Dr. Achterberg for my teeth these days."),
        ("When is the launch?", "The launch date is 3 September.", "The launch was pushed back to 20 October."),
        ("Which gym do I go to?", "I go to Gold's Gym.", "I joined the climbing gym on Kirkegata and left Gold's."),
    ],
    kept=[
        ("Where do I live?", "I live in London", "My sister lives in Tromsø"),
        ("Where do I work?", "I work at Google.", "I work best in the mornings."),
        ("What is my dog's name?", "My dog's name is Rex.", "My cat's name is Tom."),
        ("Who is my manager?", "My manager is John Smith.", "My manager is on holiday this week."),
        ("How much is the rent?", "The rent is $1,200 a month.", "The rent is due on the first."),
        ("Which Postgres does billing use?", "Billing uses Postgres 15.", "Search uses Postgres 17."),
        ("What is my daughter's name?", "My daughter Lena is starting school.", "Anke has left the company now."),
        ("What car do I drive?", "I drive a Toyota Corolla.", "I drive to the office on Mondays."),
        ("Am I allergic to peanuts?", "I am allergic to peanuts.", "I am also allergic to shellfish."),
        ("Where was I born?", "I was born in Leeds.", "I moved to Porto."),
        ("Where did I live before Tromsø?", "I live in London", "I live in Tromsø"),
        ("Where did I work in January 2025?", "I work at Google.", "I work at a small bakery."),
        ("When is the standup?", "The standup is at 9:00.", "The retro is at 15:00."),
        ("Do I speak French?", "I speak French.", "I speak Portuguese."),
    ],
)

HELD_OUT = Notes(
    changed=[
        ("Where does the user live?", "I live in New York.", "I live in Ouagadougou."),
        ("What is my job?", "I am a teacher.", "I work as a paramedic now."),
        ("Which bank do I use?", "I bank with Barclays.", "I bank with Triodos."),
        ("What is the project's budget?", "The project budget is $50,000.", "The project budget was cut to 38k."),
        ("Who owns the onboarding flow?", "Maria owns the onboarding flow.", "Tunde took over the onboarding flow."),
        ("What phone do I have?", "I have an iPhone 13.", "I replaced my phone with a Fairphone."),
        ("Which day is the piano lesson?", "The piano lesson is on Tuesdays.", "Piano lessons are on Saturdays."),
        ("What is my email address?", "My email address is jo@example.com.", "My email is j.vik@example.org."),
        ("Where is the office?", "Our office is located in Chicago.", "The office moved to Gary."),
        ("What dose do I take?", "I take a dose of 20 mg daily.", "My dose is 35 mg."),
        ("Where do we host the site?", "We host the site on AWS.", "We migrated the site to Hetzner."),
        ("What am I studying?", "I am studying biology.", "I am studying Sanskrit."),
        ("How many people are on the team?", "There are 6 people on the team.", "The team has grown to nine."),
        ("What is my shoe size?", "My shoe size is 9.", "I wear size 43 shoes."),
    ],
    kept=[
        ("Where does the user live?", "I live in New York.", "I live with two flatmates."),
        ("Which bank do I use?", "I bank with Barclays.", "My parents bank with Triodos."),
        ("What is the project's budget?", "The project budget is $50,000.", "The project deadline is in May."),
        ("Who owns the onboarding flow?", "Maria owns the onboarding flow.", "Tunde owns the checkout flow."),
        ("What phone do I have?", "I have an iPhone 13.", "I dropped my phone in the sink."),
        ("Which day is the piano lesson?", "The piano lesson is on Tuesdays.", "The swimming lesson is on Fridays."),
        ("What is my email address?", "My email address is jo@example.com.", "My address is 4 Mill Lane."),
        ("Where is the office?", "Our office is located in Chicago.", "The office is closed on Fridays now."),
        ("Do I play tennis?", "I play tennis.", "I play chess too."),
        ("What is my wife's job?", "My wife is a nurse.", "I changed jobs and am a welder now."),
        ("Which bank did I use to have?", "I bank with Barclays.", "I bank with Triodos."),
        ("What was the budget originally?", "The budget is $50,000.", "The budget was cut to 38k."),
        ("How old is my son?", "My son is 7 years old.", "My daughter is 4 years old."),
        ("What is the status of INV-101?", "INV-101 is unpaid.", "INV-102 is now paid."),
    ],
)
