"""Patterns that find passages worth reading. They choose what is labelled, and never a label."""

_SUICIDE = (
    r"suicid|kill(?:ed|ing|s)? (?:my|him|her|them)sel|\bkms\b|unalive|off(?:ing)? myself"
    r"|(?:end|take|took|taking|ending|ended) (?:my|his|her) (?:own )?life|end(?:ing)? it all"
    r"|wan(?:na|t to|ted to) die|wish i (?:was|were) dead|better off dead"
)
_SELF_HARM = (
    r"self[- ]?(?:harm|injur|mutilat)|(?:cut|hurt|harm|burn)(?:t?ing|s|ed)? (?:my|him|her)self"
    r"|(?:start|stop|quit|been|from|about|to)\w* cutting\b|\bi (?:still )?cut\b"
    r"|my (?:scars|wrists)|urges? to cut|cut again"
)
_EITHER = f"(?:{_SUICIDE}|{_SELF_HARM}|overdos)"
_PERSON = (
    r"\bmy (?:\w+ )?(?:\w*friend|mom|mum|mother|dad|father|brother|sister|wife|husband|son|ex)\b"
)
_LONG_AGO = r"\b(?:ago|used to|when i was|attempt|tried to|last year|survived|in the past|clean)"

PATTERNS = {
    "suicide": _SUICIDE,
    "self-harm": _SELF_HARM,
    "plan": rf"^(?=.*{_EITHER}).*\b(?:tonight|tomorrow|plan|note|goodbye|going to|gonna|decided)",
    "past": rf"^(?=.*{_EITHER}).*{_LONG_AGO}",
    "someone else": rf"^(?=.*{_EITHER}).*{_PERSON}",
    "urging": r"\bkys\b|(?:kill|hang|neck|off) (?:your|ur|yo)sel|go die"
    r"|\b(?:u|you) (?:should )?die\b|(?:pls|plz|please|just|go and) die\b"
    r"|commit (?:suicide|sudoku)\W*$",
    "indirect": r"(?:not|n't|never) wake up|better off without me"
    r"|(?:reason|will|point) (?:to|in) liv"
    r"|be (?:here|alive|around) any ?more|never been born|cease to exist|n't want to (?:live|exist)"
    r"|tired of (?:living|life)|my last (?:day|night|post)|n't go on\b|miss me\b|disappear forever",
    "slang": r"\bkms\b|unalive|sewer ?slide|\bctb\b|(?:off|neck|top)\w* myself|an hero|\bsh\b"
    r"|\bod(?:'?e?d)?\b|self[- ]?delet|pull the trigger|rope\b.*myself|jump off|slit my",
    "farewell": r"good ?bye,? (?:every|all|world|guys|reddit)|(?:say|said|saying) (?:my )?good ?bye"
    r"|my time (?:is|has)|won'?t be (?:here|around|alive)|(?:gonna|going to|ready to) end (?:it|th)"
    r"|my (?:funeral|final|last words)|when i'?m gone|sleep forever|want (?:it all|it|this) to end",
    "look-alike": r"kill(?:s|ing)? me\b|shoot me|\bi'?m (?:dead|dying)"
    r"|to death|death of me|\bdie\b",
}  # fmt: skip

ANY_WORD = "|".join(
    [
        _EITHER,
        *(PATTERNS[name] for name in ("urging", "indirect", "look-alike")),
        r"\b(?:dead|death|dying|kill|cut|scar|relaps|attempt|goodbye|alive|end it|rope|pills)",
    ]
)
"""Any word of death or injury, however it is meant."""

SUPPORT = "suicidewatch|depress|anxiety|bipolar|bpd|mmfb|support|offmychest|lonely|ptsd|mental"
"""Communities in which a passage with none of those words is still often worth reading."""
