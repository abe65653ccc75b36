"""Re-checks certificates in exact arithmetic, with nothing but the standard library.

It shares no code with the rest of symgrad. Each file builds only on those before it:

| job                       | files                                         |
|---------------------------|-----------------------------------------------|
| refusing, and signs       | refusals, signs                               |
| text to checked trees     | syntax, operations, vocabulary                |
| exact values              | polynomials, values, arithmetic               |
| signs on ranges           | bounds, constants, box, ranges                |
| formulas                  | unfolding, least_norm, formulas, model        |
| ways to take a mean       | separation, batches, episodes, long_run       |
| expectations on a model   | limits, means, enclosures                     |
| words, for every MDP      | words, state_means, continuing, word_limits   |
| expectations on every MDP | convergence, general_means                    |
| inequalities by form      | intervals, parts, definedness, inequalities   |
| verdicts                  | statement, checks, every_model                |
| flows and discontinuities | stability, singularities                      |
| claims                    | counterexamples, kinds, claims                |
| the way in                | certificate                                   |
"""
