# An optional step gives up if no worker comes within its timeout. Its result is then null.
steps:
  sales: {needs: [sales]}
  support: {needs: [support], optional: true, timeout: 5s}
  market: {needs: [market], optional: true, timeout: 5s}
  write:
    needs: [write]
    after: [sales, support, market]
    input: '.steps | to_entries | map("\(.key): \(.value // "no data")") | join("\n")'
