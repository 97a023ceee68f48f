package constraints_test

import (
	"context"
	"fmt"

	"meshd/constraints"
)

func ExampleSolve() {
	var p constraints.Problem
	hosts := p.Domain("small", "large")
	web, db := p.Variable("web", hosts), p.Variable("db", hosts)
	p.Table("db wants memory", []constraints.Var{db}, []int64{4, 1})
	p.Match("keep them apart", web, db, constraints.Forbidden, 0)

	result, err := constraints.Solve(context.Background(), &p, constraints.Options{}, nil)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Status, result.Cost, result.Assignment)
	// Output: optimal 1 map[db:large web:small]
}
