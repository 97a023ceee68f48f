steps:
  build: {needs: [build]}
  deploy:
    needs: [deploy]
    after: [build]
    input: .steps.build
    lock: [production]
    risk: {impact: high, reversible: false} # two different names must approve
    ask: {skill: release, priority: P1, deadline: 10s} # with no deadline, P1 gives 15 minutes
