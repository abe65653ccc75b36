"""Requests whose methods are chosen by counted work, and all that a user sees of their results."""

import json
from contextlib import suppress

import symgrad
from symgrad import audit, check, compare, decide, discounts, find

REQUESTS = {
    "ascent": ("figure1", lambda model: audit(model, "entropy")),
    "table": ("figure1", lambda model: compare(model, ["reinforce", "dropped-discount"])),
    "witness": ("figure1", check),
    "sign": ("figure2", lambda model: decide("E(total(psi*Q)) < 0", model, at={"gamma": "1/10"})),
    "moment": ("two_steps", lambda model: decide("E(G*V*G*R*gamma) == J", model)),
    "every MDP": ("figure1", lambda _: decide("E(total(psi*V*b*Q)) == grad(J_gamma)")),
    "discounts": ("figure2", discounts),
    "weights": ("figure1", lambda model: find("is_gradient(E(total(w*psi*Q)))", model, "w[s]")),
}


def answer(name, model=None):
    example, request = REQUESTS[name]
    result = request(model or symgrad.example(example))
    seen = [str(result), json.dumps(result.to_json()), result.to_latex()]
    if isinstance(result, symgrad.Verdict):
        with suppress(symgrad.NoCertificate):
            seen.append(result._certificate())
    return seen
