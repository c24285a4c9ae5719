#!/bin/sh
# Regenerates src/generated (or the folder given) from the schemas in fixtures/schemas.
set -eu
cd "$(dirname "$0")"
out=${1:-src/generated}
schemas=../../fixtures/schemas
bin=../../node_modules/.bin

generate() {
  node ../ovsdb/bin/ovsdb-types.js --name "$1" --oldest "$schemas/oldest/$2" "$schemas/newest/$2" --output "$out/$1.ts"
}

generate northbound ovn-nb.ovsschema
generate southbound ovn-sb.ovsschema
generate vswitch vswitch.ovsschema
$bin/prettier --config ../../.prettierrc.json --log-level warn --write "$out"/*.ts
