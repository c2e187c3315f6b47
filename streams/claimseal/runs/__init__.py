"""The run state machine: (table, one input, the time) in, table changes and output records out.

    UNOPENED ──opening──► OPEN ──every producer ended──► SEALED ──proposal wins──► SETTLED
                           ▲                              ▲  └──wins under a freeze──► WITHHELD
                           └── amendment                  └── revocation, reinstatement, approval, reopening, rollback

Both arrows from below start the next generation, from SEALED, WITHHELD or SETTLED. A sealed set never changes.
"""
