"""Fills in outputs.json with what Salt renders for each template there, or null for an error.

Add a template as a key of "outputs", then run this with the Python that has Salt installed.
"""

import copy
import json
import logging
import pathlib
import tempfile
import types

import salt.loader.dunder
import salt.modules.defaults
import salt.modules.slsutil
import salt.utils.templates
from salt.exceptions import SaltRenderError

PATH = pathlib.Path(__file__).with_name("outputs.json")
FUNCTIONS = {
    "defaults.merge": salt.modules.defaults.merge,
    "defaults.update": salt.modules.defaults.update,
    "slsutil": salt.modules.slsutil,
}

logging.disable()
salt.loader.dunder.__file_client__ = types.SimpleNamespace(value=lambda: None)
recorded = json.loads(PATH.read_text())
with tempfile.TemporaryDirectory() as cache:
    for name, text in recorded["files"].items():
        file = pathlib.Path(cache, "files/base", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    opts = {"cachedir": cache, "file_roots": {}}
    client = types.SimpleNamespace(opts=opts, get_file=lambda *_: True)
    for template in recorded["outputs"]:
        context = dict(copy.deepcopy(recorded["context"]), opts=opts, fileclient=client, saltenv="base", salt=FUNCTIONS)
        try:
            recorded["outputs"][template] = salt.utils.templates.render_jinja_tmpl(template, context)
        except SaltRenderError:
            recorded["outputs"][template] = None
PATH.write_text(json.dumps(recorded, indent=1, ensure_ascii=False) + "\n")
