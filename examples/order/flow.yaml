# When ship fails for good, the undos run in reverse, each given its step's result.
steps:
  reserve:
    needs: [reserve]
    input: .input.item
    lock: [shelf]
    undo: {needs: [restock], lock: [shelf]}
  charge:
    needs: [charge]
    after: [reserve]
    input: .input.price
    retries: 0 # at most once: if its outcome is unknown, the flow stops for a person
    undo: {needs: [refund]}
  ship:
    needs: [ship]
    after: [charge]
    input: .input.to
    lock: [van]
