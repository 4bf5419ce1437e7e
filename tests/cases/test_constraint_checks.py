import pytest

from cases.checks.grading import aggregate_checks, grade_output, join_title_and_body
from cases.checks.spec import CaseSpec
from evalcore.errors import InputError


def run_check(check, body, title=None, brief=None, **constraints):
    case = CaseSpec.parse({"id": "c", "brief": brief, "constraints": constraints})
    return next(r for r in grade_output(case, join_title_and_body(title, body), title, body) if r.check == check)


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("Gate", 4),
        ("cafe\u0301", 4),
        ("👨\u200d👩\u200d👧\u200d👦", 1),
        ("🇫🇷🇩🇪", 2),
        ("👍🏽!", 2),
        ("a\r\nb", 3),
        ("登机口", 3),
        ("\u1112\u1161\u11ab", 1),
    ],
)
def test_length_check_counts_graphemes(text, length):
    assert run_check("body_length", text, max_body_chars=length).passed
    too_long = run_check("title_length", "", text, max_title_chars=length - 1)
    assert too_long[1:] == (False, f"the title has {length} characters; the limit is {length - 1}")


@pytest.mark.parametrize(
    ("phrase", "text", "is_match"),
    [
        ("Gate B12", "Go to gate  b12.", True),
        ("Gate B12", "Gate\u00a0B12", True),
        ("Gate B12", "Gate\nB12", True),
        ("Gate B12", "Gate B123", False),
        ("Gate B12", "Gate B123, then Gate B12", True),
        ("Gate B12", "Ｇａｔｅ Ｂ１２", True),
        ("free", "freeze", False),
        ("free", "carefree", False),
        ("free", "_FREE_!", True),
        ("free", "fr\u200bee", True),
        ("caf", "café", False),
        ("cafe", "cafe\u0301", False),
        ("café", "CAFE\u0301", True),
        ("straße", "STRASSE", True),
        ("istanbul", "İSTANBUL", True),
        ("don't miss", "Don’t miss it", True),
        ("Acme", "Acme™ is here", True),
        ("$20", "only $20.", True),
        ("$20", "only $20.50", False),
        ("$20", "only $200", False),
        ("5 km", "1.5 km", False),
        ("20%", "20%!", True),
        ("!!!", "now!!!", True),
        ("C++", "a C++ book", True),
        ("免费", "今天免费领取", True),
        ("B12", "请前往B12号登机口", True),
        ("ฟรี", "รับฟรีวันนี้", True),
        ("무료", "무료로 받으세요", True),
        ("कम", "कमी", False),
        ("won", "It won’t be long", False),
        ("Acme", "Acme's sale", True),
        ("20%", "20\u202f% off", True),
        ("免费 领取", "今天免费领取", True),
        ("B12号登机口", "请前往 B12 号登机口", True),
        ("-5", "−5 tonight", True),
        ("ılık", "ILIK", True),
        ("مجاني", "مَجـاني", True),
    ],
)
def test_phrase_checks_match_whole_words(phrase, text, is_match):
    assert run_check("required_phrases", text, required_phrases=[phrase]).passed is is_match
    assert run_check("forbidden_phrases", text, forbidden_phrases=[phrase]).passed is not is_match


def test_phrase_check_does_not_match_across_title_and_body():
    options = {"required_phrases": ["CL308", "final call"]}
    check_result = run_check("required_phrases", "Call us", "CL308: it is final", **options)
    assert check_result.detail == 'missing "final call"'


@pytest.mark.parametrize(
    ("text", "allowed", "passed"),
    [
        ("Flight CL308, Gate B12.", ["308", 12], True),
        ("Flight CL308", ["30", "8"], False),
        ("1,000 points", [1000], True),
        ("1000 points", ["1,000"], True),
        ("1,000 points", [1, 0], False),
        ("1,00,000", [100000], True),
        ("seats 3,4", [3, 4], True),
        ("$9.50", [9.5], True),
        ("$9.50", [9, 50], False),
        ("$20.00", ["$20"], True),
        ("100", [1, 10], False),
        (".5 off", [5], False),
        ("at 7:05", ["7:05"], True),
        ("at 7:30", [7], False),
        ("٣ أيام", [3], True),
        ("２０", [], False),
        ("½ price", [], False),
        ("version 1.2.10", ["1.2.1"], False),
        ("12345678901234567891", ["12345678901234567890"], False),
        ("no digits", [], True),
        ("9,50 €", [9.5], True),
        ("9,60 €", [9.5], False),
        ("1.000,50 €", [1000.5], True),
        ("1 000 or 1'000", [1000], True),
        ("1.000", [1000], False),
        ("2 1000", [1000], False),
        ("0,500", [500], False),
        ("١٬٠٠٠ ٣٫٥ ９．５ １，０００", [1000, 3.5, 9.5], True),
        ("308，120", [308, 120], True),
        ("1\u200b2", [1, 2], False),
        ("step ②", [1], False),
        ("step ②", [2], True),
        ("0.00001", [0.00001], True),
        ("5", [0.00001], False),
    ],
)
def test_number_check_compares_by_value(text, allowed, passed):
    assert run_check("unsupported_numbers", text, allowed_numbers=allowed).passed is passed


def test_number_check_reports_unsupported_number():
    check_result = run_check("unsupported_numbers", "CL308 leaves in 20 minutes", allowed_numbers=["308", "12"])
    assert check_result.detail == "20 is not among the allowed numbers 308, 12"


@pytest.mark.parametrize(
    "placeholder",
    [
        *("{name}", "{{name}}", "{{ user.name }}", "${name}", "{0}", "{}", "{price:.2f}", "{% if x %}"),
        *("[NAME]", "[FIRST_NAME]", "[Your Name]", "[insert date]", "[name]", "<NAME>", "<<name>>"),
        *("%s", "%d", "%(name)s", "%1$s", "%NAME%", "*|FNAME|*"),
        *("$name", "$FIRST_NAME", "$(name)", "%name%", "__FIRST_NAME__", "%i", "%ld", "{:.2f}", "{{name"),
        *("{user[0]}", "{name|there}", "{{\nname\n}}", "[PRÉNOM]", "[ИМЯ]", "[ NAME ]", "[ID]"),
        *("[Recipient]", "[orderId]", "[user.name]"),
    ],
)
def test_placeholder_check_fails_on_unfilled_placeholder(placeholder):
    assert run_check("placeholders", f"Hi {placeholder}, welcome")[1:] == (
        False,
        f'unfilled template slot "{placeholder}"',
    )


@pytest.mark.parametrize(
    "text",
    [
        *("Save 20% soon", "20%discount", "100%s", "See [1]", "[sic]", "[CL308] moved", "<b>Hi</b>", "I <3 it"),
        *('{"a": {"b": 1}, "c": {}}', "[TERMS](https://example.com/a%d0%9f)", "$5", "{1, 2}", "a < b > c"),
        *("[Check your order]", "[see link below]", "$AAPL", "US$ 5", "[X] done", "[iPhone]", "50 %d'économie"),
    ],
)
def test_placeholder_check_passes_ordinary_text(text):
    assert run_check("placeholders", text).passed


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("Board now.", True),
        ("Please tap to see more.", True),
        ("Your flight is boarding.", False),
        ("The gate is open.", False),
        ("We will update you.", False),
        ("Thanks for your review.", False),
        ("A tapestry.", False),
        ("Software update available", False),
        ("Your app update is here", False),
        ("Check-in opens at 5", False),
        ("Doors open at 7", False),
        ("The report is now open", False),
        ("We'll also update you", False),
        ("Gate changed\nHead to B12", True),
        ("Shipped 📦 Track it", True),
        ("Gate changed open the app", True),
        ("Don't forget to check in", True),
    ],
)
def test_action_check_requires_imperative(text, passed):
    assert run_check("action", text, brief={"action": "Board the plane"}, require_action=True).passed is passed


def test_action_check_accepts_custom_verbs():
    assert not run_check("action", "Ouvrez-le", require_action=True).passed
    assert run_check("action", "Ouvrez-le", require_action=True, action_verbs=["ouvrez"]).passed


def test_title_length_check_fails_when_output_has_no_title():
    assert run_check("title_length", "Title: " + "x" * 50, max_title_chars=10).passed is False
    assert run_check("title_length", "Hello", title="", max_title_chars=10).passed


def test_placeholder_check_runs_only_when_constraints_are_present():
    assert aggregate_checks(grade_output(CaseSpec.parse({"id": "c", "constraints": {}}), "{name}")) is False
    assert aggregate_checks(grade_output(CaseSpec.parse({"id": "c"}), "{name}")) is None


@pytest.mark.parametrize("start", range(594, 600))
def test_phrase_check_composes_accents_at_chunk_boundaries(start):
    assert run_check("required_phrases", "x" * start + " cafe\u0301", required_phrases=["café"]).passed


@pytest.mark.parametrize("action", ["**Wave** back", "wave_back", "The user should wave", "To wave, hurry"])
def test_action_check_finds_brief_verb_after_prefix(action):
    options = {"brief": {"action": action}, "require_action": True}
    assert run_check("action", "Wave now", **options).passed
    assert not run_check("action", "The gate moved to B12", **options).passed


def test_placeholder_check_ignores_required_phrases():
    assert run_check("placeholders", "[URGENT] Go", required_phrases=["[URGENT]"]).passed
    assert not run_check("placeholders", "[URGENT] Go, [NAME]", required_phrases=["[URGENT]"]).passed


def test_case_spec_rejects_invisible_phrase():
    with pytest.raises(InputError, match="only invisible"):
        run_check("forbidden_phrases", "x", forbidden_phrases=["\u200b"])
