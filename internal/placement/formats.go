package placement

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"meshd/api"
	"meshd/constraints"
	"meshd/constraints/dimacs"
	"meshd/constraints/gap"
	"meshd/constraints/wcsp"
)

type reader func(request api.SolveRequest, members []api.Member) (*job, error)

var (
	readers    = map[string]reader{"dimacs": readDIMACS, "wcsp": indexed(wcsp.Read), "gap": indexed(gap.Read), FormatPlace: readPlace}
	extensions = map[string]string{".col": "dimacs", ".wcsp": "wcsp", ".gap": "gap"}
)

func readerFor(request api.SolveRequest) (reader, error) {
	read := readers[cmp.Or(strings.ToLower(request.Format), extensions[strings.ToLower(path.Ext(request.Name))])]
	if read == nil {
		return nil, api.Errorf(api.CodeInvalid, "cannot read %s as %s: give --format dimacs (.col), wcsp (.wcsp) or gap (.gap), or use `meshd place` for a placement file",
			request.Name, cmp.Or(request.Format, "its extension suggests"))
	}
	return read, nil
}

func readDIMACS(request api.SolveRequest, _ []api.Member) (*job, error) {
	if request.Colors == 0 {
		return nil, fmt.Errorf("%s: a DIMACS graph does not say how many colours to use; give --colors", request.Name)
	}
	problem, err := dimacs.Read(request.Name, strings.NewReader(request.Text), request.Colors)
	return indexedJob(problem), err
}

// indexed adapts the reader of a format whose values are indexes and whose costs are whole.
func indexed(read func(name string, r io.Reader) (*constraints.Problem, error)) reader {
	return func(request api.SolveRequest, _ []api.Member) (*job, error) {
		problem, err := read(request.Name, strings.NewReader(request.Text))
		return indexedJob(problem), err
	}
}

func indexedJob(problem *constraints.Problem) *job {
	return &job{
		problem: problem,
		value:   func(_, label string) api.Value { return api.Value{Text: label, Numeric: true} },
		decimal: func(cost int64) string { return strconv.FormatInt(cost, 10) },
	}
}
