"""A server for each open verifier, and a hub with stand-ins for their makers' prompts."""

import json
import math
import re

from aiohttp import web

from support.contract import Contract
from support.fake_openai import completion
from support.runs import number_in, true_score

TEMPERATURE = 1.5
CARD_PROMPT = '\nAsked: {question}\nSource: {context}\nSaid: {answer}\nReply {{"SCORE": ...}}\n'
MAKERS_FILES = {
    "utils.py": 'raise SystemExit("never run")\nOTHER = "x"\nSYSTEM_PROMPT = """Is it "so"?"""\n',
    "README.md": f'# Card\n\n```\nx = """no fields"""\n```\n\n```\nPROMPT = """{CARD_PROMPT}"""\n```\n',
    "templates.py": "".join(
        f'CLEARCHECK_{name} = f"""\\\n{name}\n{{DOCUMENT_PLACEHOLDER}}\n--\n{{STATEMENT_PLACEHOLDER}}"""\n\n'
        for name in ("COT", "DIRECT")
    ),
    "biodecision_config.json": json.dumps({"system_prompt": "Pick one.", "temperature": TEMPERATURE, "x": 1}),
}


def hub(request):
    return web.Response(text=MAKERS_FILES[request.target.rpartition("/")[2]])


def written(*steps, finish_reason="stop"):
    """A step is a certain token, or the probabilities of its alternatives, with the one written first."""
    content = []
    for step in steps:
        alternatives = step if isinstance(step, dict) else {step: 1}
        top = [{"token": token, "logprob": math.log(p), "bytes": None} for token, p in alternatives.items()]
        content.append({**top[0], "top_logprobs": top})
    body = completion("".join(token["token"] for token in content), finish_reason=finish_reason)
    body["choices"][0]["logprobs"] = {"content": content}
    return body


def usage(tokens):
    return {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}


def _counted(request, body):
    return body | {"usage": usage(len(request.data) // 4)}


def bespoke(request):
    document, _, claim = request.json["messages"][-1]["content"].rpartition("\nClaim: ")
    number = re.search(r"No(\d+)", claim)
    score = 0.001 if claim in document else true_score(int(number[1]) if number else 0)
    first = {"Yes": 0.8 * (1 - score), "yes": 0.1 * (1 - score), "No": 0.9 * score, "Not": 0.1}
    return _counted(request, written(first, finish_reason="length"))


def lynx(request):
    score = true_score(number_in(request))
    reasoning = ['{"', "REASONING", '":', ' ["', "It", " would", {" PASS": 0.9, " FAIL": 0.1}, '"],']
    label = {"FA": 0.7 * score, "FAIL": 0.3 * score, "PASS": 1 - score}
    return _counted(request, written(*reasoning, ' "', "SC", "ORE", '":', ' "', label, "IL", '"}'))


def granite(request):
    score = true_score(number_in(request))
    opening = ["<think>", "\n", "</think>", "\n", "<", "score", ">", " "]
    return _counted(request, written(*opening, {" no": 1 - score, " yes": score}, " </", "score", ">"))


def biodecision(request):
    score = true_score(number_in(request))
    calibrated = {"A": 1 - score, "B": 0.75 * score, "C": 0.25 * score}
    first = {letter: 0.9 * p**TEMPERATURE for letter, p in calibrated.items()} | {"a": 0.05}
    return _counted(request, written(first, finish_reason="length"))


def clearcheck(request):
    score = true_score(number_in(request))
    first = {"Att": 0.9 * (1 - score), "Not": 0.6 * score, "Contr": 0.3 * score, "The": 0.1}
    return _counted(request, written(first, finish_reason="length"))


def _connect(makers_file):
    def connect(url, key, monkeypatch, folder):
        monkeypatch.setenv("VCHECK_VERIFIER_URL", f"{url}/v1")
        monkeypatch.setenv("VERIFIER_KEY", key)
        if not makers_file:
            return {"api_key_env": "VERIFIER_KEY"}
        (folder / makers_file).write_text(MAKERS_FILES[makers_file])
        return {"api_key_env": "VERIFIER_KEY", "template_file": str(folder / makers_file)}

    return connect


NO_LABEL = written("Well", ",", " perhaps") | {"usage": usage(1000)}
CONTRACTS = [
    Contract("bespoke-minicheck", bespoke, _connect("utils.py"), NO_LABEL),
    Contract("lynx", lynx, _connect("README.md"), NO_LABEL),
    Contract("granite-guardian", granite, _connect(None), NO_LABEL),
    Contract("biodecision", biodecision, _connect("biodecision_config.json"), NO_LABEL),
    Contract("clearcheck", clearcheck, _connect("templates.py"), NO_LABEL),
]
