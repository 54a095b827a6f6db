# Node.js with npm, pnpm, Yarn, Corepack or Bun. ~/.npmrc and ~/.yarnrc.yml stay closed.
version: 1
files:
  read:
    - ${NVM_DIR:-~/.nvm}/versions
    - ${NVM_DIR:-~/.nvm}/alias
    - ${NVM_DIR:-~/.nvm}/nvm.sh
    - ${FNM_DIR:-~/.local/share/fnm}/node-versions
    - ${FNM_DIR:-~/.local/share/fnm}/aliases
    - ${VOLTA_HOME:-~/.volta}
    - ${NODENV_ROOT:-~/.nodenv}
    - ${PNPM_HOME:-~/.local/share/pnpm}/global
    - ${PNPM_HOME:-~/.local/share/pnpm}/nodejs
    - ${BUN_INSTALL:-~/.bun}/bin
    - ${ASDF_DATA_DIR:-~/.asdf}/installs/nodejs
    - ${MISE_DATA_DIR:-~/.local/share/mise}/installs/node
    # Version managers look for these in every directory above the project.
    - ${home}/.nvmrc
    - ${home}/.node-version
    - ${home}/.tool-versions
    # Package managers that Corepack has fetched, and browsers for tests.
    - ${home}/.cache/node/corepack
    - ${home}/.cache/ms-playwright
    - ${home}/.cache/puppeteer
  # A host scope cannot point the tools at a private cache, so it gets the usual ones.
  write:
    - ${scope-home}/.npm
    - ${scope-home}/.cache/pnpm
    - ${scope-home}/.local/share/pnpm/store
    - ${scope-home}/.local/state/pnpm
    - ${scope-home}/.cache/yarn
    - ${scope-home}/.yarn/berry
    - ${scope-home}/.cache/node-gyp
    - ${scope-home}/.bun/install/cache
env:
  pass: [NODE_ENV, NODE_OPTIONS, NODE_PATH, NVM_DIR, NVM_BIN, VOLTA_HOME, NODENV_ROOT, NODENV_VERSION]
  set:
    npm_config_cache: ${cache}/npm
    # It would try the network unasked, and be denied.
    npm_config_update_notifier: "false"
    # pnpm keeps its store below this. Its own variable would make npm warn.
    XDG_DATA_HOME: ${cache}/data
    YARN_CACHE_FOLDER: ${cache}/yarn
    YARN_GLOBAL_FOLDER: ${cache}/yarn-berry
    BUN_INSTALL_CACHE_DIR: ${cache}/bun
