"""For the API reference: Griffe shows a docstring's example as code only under the heading `Examples:`."""

import re

import griffe


class ExamplesAsCode(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
