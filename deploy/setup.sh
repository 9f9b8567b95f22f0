#!/bin/sh
# Usage: setup.sh MARK TENANT/NAMESPACE REGION=ADMIN_URL...
#
# Joins regions that find each other in Consul, gives them a tenant and a namespace
# that is replicated between them all, and then creates the file MARK. A run that
# was interrupted can be repeated. Once MARK exists a run does nothing, so what an
# operator changes or deletes stays so.
set -eu

if [ $# -lt 3 ]; then
  echo "usage: setup.sh MARK TENANT/NAMESPACE REGION=ADMIN_URL..." >&2
  exit 2
fi
mark=$1 namespace=$2 tenant=${2%%/*}
shift 2

if [ -e "$mark" ]; then
  echo "$namespace was set up earlier; nothing changed"
  exit 0
fi

regions=
for pair; do
  regions=${regions:+$regions,}${pair%%=*}
done

# ensure KIND NAME LIST_ARGUMENT CREATE_FLAG creates what the region's list lacks.
ensure() {
  present=$(parallax admin "$1" list ${3:+"$3"}) || return
  echo "$present" | grep -qxF "$2" || parallax admin "$1" create "$2" "$4"
}

# trust registers every other region, and leaves its addresses to Consul. Until
# Consul has told of a region, that is refused.
trust() {
  for peer in $(echo "$regions" | tr , ' '); do
    if [ "$peer" != "$region" ] && ! said=$(parallax admin clusters create "$peer" 2>&1); then
      case $said in
        *"already exists"*) ;;
        *) echo "$said" >&2; return 1 ;;
      esac
    fi
  done
}

furnish() {
  ensure tenants "$tenant" "" --allowed-clusters="$regions" &&
    ensure namespaces "$namespace" "$tenant" --clusters="$regions"
}

# By the time that they are furnished, all but the first region have both by sync.
for step in trust furnish; do
  for pair; do
    region=${pair%%=*}
    export PULSAR_ADMIN_URL="${pair#*=}"
    tries=1
    until $step; do
      if [ $((tries += 1)) -gt 120 ]; then
        echo "giving up on $region" >&2
        exit 1
      fi
      echo "waiting for $region" >&2
      sleep 1
    done
  done
done
echo "$regions have $namespace"
: >"$mark"
