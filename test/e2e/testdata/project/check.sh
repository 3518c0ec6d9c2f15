#!/usr/bin/env bash
if [[ -e broken ]]; then
  echo "broken, with $E2E_PASSWORD"
  exit 3
fi
[[ $1 == "$SHOP_ADDR" && -f $KUBECONFIG ]] && echo agrees
