import html
import json
import re
import textwrap

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site
PREDICT = "Model.make_predict_function.<locals>.predict_function"
ADVICE = "Tracing is expensive and the excessive number of tracings could be due to (1) creating @tf.function"


def warning(name, address="0x7f3a2c1d9e50"):
    return (
        f"WARNING:tensorflow:5 out of the last 5 calls to <function {name} at {address}> "
        f"triggered tf.function retracing. {ADVICE} in a loop."
    )


# The first case that each name leads to.
NAMES = {
    PREDICT: "predict_loop",
    "Model.make_train_function.<locals>.train_function": "rebuilt_model",
    "Model.make_test_function.<locals>.test_function": "rebuilt_model",
    "TensorFlowTrainer.make_predict_function.<locals>.one_step_on_data_distributed": "predict_loop",
    "TensorFlowTrainer._make_function.<locals>.multi_step_on_iterator": "rebuilt_model",
    "TensorFlowTrainer.make_train_function.<locals>.one_step_on_iterator": "rebuilt_model",
    "_BaseOptimizer._update_step_xla": "optimizer_args",
    "pfor.<locals>.f": "eager_jacobian",
    "recreate_function.<locals>.restored_function_body": "saved_model",
    "TensorFlowTrainer._make_function.<locals>.one_step_on_data": "rebuilt_model",
    "TensorFlowTrainer.make_predict_function.<locals>.one_step_on_data": "predict_loop",
    "MyAgent.test_function": "batch_shapes",
    "test_function": "batch_shapes",
    "train_step": "batch_shapes",
    "my_predict_function": "batch_shapes",
    "function_of_mine": "batch_shapes",
    "Agent.größe": "batch_shapes",
    "estimate.<locals>.slope": "batch_shapes",
    "estimate.<locals>.f": "batch_shapes",
    "<lambda>": "batch_shapes",
}
MANGLINGS = {
    "as logged": str,
    "log prefix": lambda text: (
        f"2024-05-01 10:00:00.123 [worker-3] W0501 polymorphic_function.py:157] {text[19:]}"
    ),
    "wrapped at spaces": lambda text: textwrap.fill(text, 30, break_long_words=False),
    "wrapped mid-word": lambda text: "\r\n".join(re.findall(".{1,23}", text)),
    "quoted reply": lambda text: textwrap.indent(textwrap.fill(text, 40), "> "),
    **{
        f"wrapped under {prefix}": lambda text, prefix=prefix: textwrap.indent(
            textwrap.fill(text, 25), prefix
        )
        for prefix in (
            "(Worker pid=1) ",
            "\x1b[36m(RolloutWorker pid=4242, ip=127.0.0.1)\x1b[0m ",
            "web_1  | ",
            "2024-05-01T10:00:00.123456Z ",
            "web-1 | [2024-05-01 10:00:00,123] ",
            "May  1 10:00:00 box python[77]: ",
        )
    },
    "numeric entities": lambda text: text.replace("<", "&#60;").replace(">", "&#x3E;"),
    "curly quotes": lambda text: f"I get “{text}” and can’t see why",  # noqa: RUF001
    "locals eaten": lambda text: text.replace("<locals>", ""),
    "escaped as HTML": html.escape,
    "escaped as Markdown": lambda text: text.replace("_", r"\_"),
    "notebook JSON": lambda text: json.dumps([text + "\n"], ensure_ascii=False),
    "coloured": lambda text: f"\x1b[33m{text}\x1b[0m".replace("calls to ", "calls to \x1b[1m"),
    "cut short": lambda text: text.partition(" at 0x")[0],
    "dots for the address": lambda text: text.replace("at 0x7f3a2c1d9e50", "..."),
    "dots after at": lambda text: text.replace("0x7f3a2c1d9e50", "…"),
    "only the function, with dots": lambda text: f"<{text.partition('<')[2].partition(' at 0x')[0]} ...>",
    "cut short, and then a bar": lambda text: text.partition(" at 0x")[0] + "\nEpoch 1/3\n1/1 [====]",
    "cut short, and then a word": lambda text: text.partition(" at 0x")[0] + "\nKilled",
    "cut short, and then an alarm": lambda text: text.partition(" at 0x")[0] + "\nKilled\nalarm triggered",
    "marked as truncated": lambda text: text.partition(" at 0x")[0] + " [truncated]",
    "older wording": lambda text: text.replace(
        ADVICE, "tf.function has experimental_relax_shapes=True option"
    ),
}


@pytest.fixture
def paste(page):
    page.goto("warning/")

    def answer(text):
        page.get_by_label("One warning or several").fill(text)
        return page.locator("#paste-box [aria-live]")

    return answer


def first_cases(answer):
    return cases(answer.locator("li:first-child a"))


def cases(links):
    return [link.get_attribute("href").split("/")[-2] for link in links.all()]


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_every_name_is_read_however_it_was_pasted(paste, mangling):
    found = {name: first_cases(paste(MANGLINGS[mangling](warning(name)))) for name in NAMES}
    assert found == {name: [case] for name, case in NAMES.items()}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("5 out of the last 5 calls to\nKilled", [""]),
        ("5 out of the last 5 calls to <function\nKilled", [""]),
        ("5 out of the last 5 calls to <bound method Job.sample of …> triggered tf.function", ["Job.sample"]),
        ("train.py", []),
    ],
)
def test_other_words_are_not_taken_for_the_name(page, text, names):
    page.goto("warning/")
    assert page.evaluate("text => readWarnings(text, []).map(found => found.name)", text) == names


def test_a_forum_that_ate_the_start_of_the_name(paste):
    for name in (PREDICT, "pfor.<locals>.f", "estimate.<locals>.slope"):
        assert first_cases(paste(re.sub(r"<function .*?<locals>", "", warning(name)))) == [NAMES[name]]


def test_several_warnings_get_one_answer_for_each_function(paste):
    text = "\nEpoch 1/3\n".join([warning(PREDICT), warning("pfor.<locals>.f"), warning(PREDICT, "0x7f99")])
    assert first_cases(paste(text)) == ["predict_loop", "eager_jacobian"]


@pytest.mark.parametrize(
    "text",
    [
        warning("main.<locals>.train_step"),
        warning("train_step"),
        warning("step") + warning("step", "0x1f"),
        "train_step",
    ],
)
def test_an_own_function_gets_every_cause_whatever_its_name_or_address(paste, text):
    answer = paste(text)
    assert {"batch_shapes", "python_scalars", "function_in_loop", "python_objects"} <= set(
        cases(answer.locator("a"))
    )
    expect(answer).to_contain_text("Often harmless")


@pytest.mark.parametrize("ending", ["", ".", "...", "…"])
def test_a_name_cut_off_after_locals(paste, ending):
    for name in (PREDICT, "pfor.<locals>.f", "estimate.<locals>.slope"):
        text = warning(name).partition("<locals>")[0] + "<locals>" + ending
        assert first_cases(paste(text)) == [NAMES[name]]


@pytest.mark.parametrize(
    "message",
    [
        "tf.function only supports singleton tf.Variables created on the first call. Make sure",
        "tf.function-decorated function tried to create variables on non-first call.",
    ],
)
def test_the_singleton_variables_error(paste, message):
    assert first_cases(paste(f"ValueError: {message}")) == ["late_variables"]


def test_autograph_s_warning_is_not_a_retrace(paste):
    autograph = f"AutoGraph could not transform <function {PREDICT} at 0x7f00> and will run it as-is.\n"
    expect(paste(autograph)).to_contain_text("isn't a retrace")
    assert first_cases(paste(autograph)) == []
    assert first_cases(paste(autograph + warning("pfor.<locals>.f"))) == ["eager_jacobian"]


@pytest.mark.parametrize("text", [warning(PREDICT), warning("step"), "no idea what this is"])
def test_every_answer_ends_with_the_explain_command(paste, page, text):
    command = page.locator("#paste-box .last-step code")
    expect(command).to_be_hidden()
    paste(text)
    expect(command).to_have_text("tf-retracing explain your_program.py")
    expect(command).to_be_visible()


@pytest.mark.parametrize("columns", [80, 100, 120])
def test_a_name_cut_off_at_the_edge_of_a_terminal(paste, columns):
    for name, case in NAMES.items():
        if name.startswith(("Model.", "TensorFlowTrainer.", "recreate_function.")):
            line = warning(name)[:columns]
            assert case in cases(paste(f"{line}\n{line}").locator("a")), line
            assert "batch_shapes" not in cases(paste(line).locator("a")), line
    expect(paste(warning("MyAgent.train_step")[:65])).to_contain_text("may be cut off")


def test_the_optimizers_warning_is_harmless_and_asks_nothing(paste):
    answer = paste(warning("_BaseOptimizer._update_step_xla"))
    expect(answer).to_contain_text("Harmless. Keras 2 traces it once for each variable, and then stops")
    expect(answer).not_to_contain_text("?")


def test_the_home_pages_own_warning_has_no_name(paste):
    expect(paste("5 out of the last 5 calls triggered tf.function retracing")).to_contain_text(
        "function's name"
    )


def test_an_answer_leads_to_the_filter(paste, page):
    paste(warning(PREDICT))
    page.get_by_role("link", name="silence it").click()
    expect(page.locator("#silence-just-this-warning")).to_be_in_viewport()


def test_a_known_name_alone_leads_to_its_page_and_back_keeps_the_answer(paste, page):
    paste("_update_step_xla").get_by_role("link").click()
    expect(page).to_have_url(re.compile(r"/some/project/cases/optimizer_args/$"))
    page.go_back()
    expect(page.locator("#paste-box [aria-live]")).to_contain_text("_update_step_xla")


@pytest.mark.parametrize(
    "text",
    [
        "ValueError: shapes differ",
        "12345",
        "Killed",
        "Aborted.",
        "5 out of the last 5 calls to  triggered tf.function retracing.",
        "TypeError: <function load at 0x7f00> is not callable",
        warning("<img src=x onerror=console.error(1)>"),
    ],
)
def test_it_says_when_it_cannot_tell_and_keeps_input_as_text(paste, text):
    answer = paste(text)
    expect(answer).to_contain_text("Can't tell")
    assert answer.locator("li, img").count() == 0


def test_markup_in_a_name_stays_text(paste):
    answer = paste(warning("<b>.<locals>.<i>"))
    expect(answer.locator("code").first).to_have_text("<b>.<locals>.<i>")
    assert answer.locator("b, i").count() == 0


def test_without_javascript_there_is_the_table_and_no_dead_box(browser, base_url):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{base_url}warning/")
        expect(page.locator("#paste-box")).to_be_hidden()
        expect(page.get_by_role("row", name="_update_step_xla")).to_contain_text("optimizer")
