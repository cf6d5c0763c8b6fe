#!/bin/sh
# npm runs this before it packs, which is also how it installs from git or a folder, and after an install in the
# checkout. The checkout runs unbuilt, so that last case needs only the dashboard.
set -eu

if [ "${npm_config_local_prefix:-}" -ef . ]; then
  case ${npm_command:-} in
    pack | publish | run | run-script) ;;
    *) exec node scripts/bundle-dashboard.js ;;
  esac
fi
exec sh scripts/run.sh scripts/build.ts
