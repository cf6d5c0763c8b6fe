#!/bin/sh
# Runs something from the repository's root under a recent enough Node, first installing whatever is missing.
#
#   sh scripts/run.sh scripts/start.ts --port 8787    a script
#   sh scripts/run.sh wrangler deploy --dry-run       a command from node_modules/.bin
#   sh scripts/run.sh npm run lint                    npm, npx or node itself
set -eu

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }

[ $# -gt 0 ] || fail "Usage: sh scripts/run.sh <script | command in node_modules/.bin | npm | npx | node> [arguments]"
CDPATH='' cd -- "$(dirname -- "$0")/.."

cache=${XDG_CACHE_HOME:-${HOME:?Set HOME or XDG_CACHE_HOME}/.cache}/outrigger
node_prefix=$cache/node-24-$(uname -s)-$(uname -m)
node_advice="Install Node 22.19 or later (https://nodejs.org/en/download), put it first on PATH, and run this again."

# The version alone is not enough: early 23 releases, and some distributions' builds, cannot run TypeScript.
usable_node() {
  "$1" -e 'const [major, minor] = process.versions.node.split(".").map(Number);
    process.exit((major > 22 || (major === 22 && minor >= 19)) && process.features.typescript ? 0 : 1)' 2>/dev/null
}

# The lock is a link to its holder's process id, so one left by a killed install is seen to be stale.
lock() {
  mkdir -p "$cache" 2>/dev/null && [ -w "$cache" ] ||
    fail "Cannot write to $cache. Set XDG_CACHE_HOME to a writable directory."
  announced='' failures=0
  until ln -s "$$" "$1" 2>/dev/null; do
    if ! holder=$(readlink "$1"); then
      failures=$((failures + 1))
      [ $failures -lt 5 ] || fail "Cannot create the link $1. Remove it, or set XDG_CACHE_HOME to another directory."
    elif kill -0 "$holder" 2>/dev/null; then
      [ -n "$announced" ] || say "Waiting for process $holder to finish installing (if it is not doing so, remove $1)"
      announced=1
      sleep 1
    else
      rm -f "$1"
    fi
  done
  held=$1
  trap 'rm -f "$held"' EXIT
}

unlock() {
  rm -f "$held"
  trap - EXIT
}

# A shell acts on no signal while a foreground command runs, so an installer runs in the background.
# Its output goes to standard error, which leaves standard output to the command that was asked for.
interruptible() {
  "$@" >&2 &
  child=$!
  trap 'kill "$child" 2>/dev/null; wait "$child" || :; exit 130' INT TERM HUP
  status=0
  wait "$child" || status=$?
  trap - INT TERM HUP
  return $status
}

have_cached_node() { [ -f "$node_prefix/.complete" ] && usable_node "$node_prefix/bin/node"; }

fetch_node() {
  found=$(node --version 2>/dev/null) || found=none
  problem="Outrigger needs Node 22.19 or later, with TypeScript support (found: $found)"
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "$problem, and none of micromamba, mamba and conda is on PATH to fetch it. $node_advice"
  lock "$node_prefix.lock"
  if ! have_cached_node; then
    say "$problem. Installing Node 24 from conda-forge in $node_prefix. This happens once."
    rm -rf "$node_prefix"
    interruptible "$conda" create --yes --quiet --prefix "$node_prefix" \
      --override-channels --channel conda-forge nodejs=24 ||
      fail "$conda could not install nodejs from conda-forge. $node_advice"
    usable_node "$node_prefix/bin/node" || fail "The Node in $node_prefix does not run here. $node_advice"
    : >"$node_prefix/.complete"
  fi
  unlock
}

# npm writes its hidden lockfile last. A linked node_modules belongs to another checkout.
have_dependencies() {
  [ -L node_modules ] || {
    [ -f node_modules/.package-lock.json ] && [ -z "$(find package-lock.json -newer node_modules/.package-lock.json)" ]
  }
}

install_dependencies() {
  lock "$cache/npm-$(pwd -P | cksum | cut -d ' ' -f 1).lock"
  if ! have_dependencies; then
    say "Installing dependencies with npm ci"
    interruptible npm ci --include=dev --no-audit --no-fund --no-update-notifier || {
      rm -f node_modules/.package-lock.json
      fail "npm ci failed. Fix the cause that it gives above, and run this again."
    }
  fi
  unlock
}

# Nothing run locally should call Cloudflare. Hiding wrangler's banner is what skips its check for updates.
export WRANGLER_SEND_METRICS=false WRANGLER_SEND_ERROR_REPORTS=false WRANGLER_HIDE_BANNER=true
export WRANGLER_NO_SKILLS_UPDATE_PROMPTS=true CLOUDFLARE_CF_FETCH_ENABLED=false

if ! usable_node node; then
  have_cached_node || fetch_node
  PATH=$node_prefix/bin:$PATH
  export PATH
fi
have_dependencies || install_dependencies
node scripts/bundle-dashboard.js

case $1 in
  node | npm | npx) exec "$@" ;;
  */*) ;;
  *)
    if [ -x "node_modules/.bin/$1" ]; then
      program=node_modules/.bin/$1
      shift
      exec "$program" "$@"
    fi
    ;;
esac
[ -f "$1" ] || fail "$1 is neither a file under $(pwd) nor a command in node_modules/.bin."
exec node "$@"
