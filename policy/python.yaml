# Python with pip, uv, Poetry, pyenv or conda. pip.conf, ~/.pypirc and uv's credentials stay closed.
version: 1
files:
  read:
    - ${PYENV_ROOT:-~/.pyenv}
    - ${UV_PYTHON_INSTALL_DIR:-~/.local/share/uv/python}
    - ${UV_TOOL_DIR:-~/.local/share/uv/tools}
    - ${home}/.local/lib
    - ${home}/.local/share/pipx/venvs
    - ${home}/.local/pipx/venvs
    - ${home}/.local/share/pypoetry/venv
    - ${ASDF_DATA_DIR:-~/.asdf}/installs/python
    - ${MISE_DATA_DIR:-~/.local/share/mise}/installs/python
    - ${VIRTUAL_ENV}
    - ${CONDA_PREFIX}
    # Tools look for these in every directory above the project, and stop at one they cannot read.
    - ${home}/.python-version
    - ${home}/.tool-versions
    - ${XDG_CONFIG_HOME:-~/.config}/uv/.python-version
  # A host scope cannot point the tools at a private cache, so it gets the usual ones.
  write:
    - ${scope-home}/.cache/pip
    - ${scope-home}/.cache/uv
    - ${scope-home}/.cache/pypoetry
env:
  pass: [VIRTUAL_ENV, CONDA_PREFIX, PYENV_ROOT, PYENV_VERSION, "PYTHON*"]
  set:
    PIP_CACHE_DIR: ${cache}/pip
    PIP_DISABLE_PIP_VERSION_CHECK: "1"
    UV_CACHE_DIR: ${cache}/uv
    # A virtual environment links to its interpreter, so that path must outlast the run.
    UV_PYTHON_INSTALL_DIR: ${UV_PYTHON_INSTALL_DIR:-~/.local/share/uv/python}
    POETRY_CACHE_DIR: ${cache}/poetry
