"""A chat model that says whatever a function of the test tells it to."""

import re

from support.fake_openai import completion


def scripted(write):
    """A handler. `write(system, prompt)` gives the reply's text, or a whole response such as a 500."""

    def handle(request):
        messages = request.json["messages"]
        said = write(messages[0]["content"], messages[-1]["content"])
        return completion(said) if isinstance(said, str) else said

    return handle


def inside(tag, prompt):
    """The texts that a prompt holds between such tags."""
    return re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", prompt, re.DOTALL)
