package placement

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"meshd/api"
	"meshd/constraints/dimacs"
)

type reader func(request api.SolveRequest, members []api.Member) (*job, error)

var (
	readers    = map[string]reader{"dimacs": readDIMACS, FormatPlace: readPlace}
	extensions = map[string]string{".col": "dimacs"}
)

func readerFor(request api.SolveRequest) (reader, error) {
	read := readers[cmp.Or(strings.ToLower(request.Format), extensions[strings.ToLower(path.Ext(request.Name))])]
	if read == nil {
		return nil, api.Errorf(api.CodeInvalid, "cannot read %s as %s: `meshd solve` reads DIMACS graphs (.col, or --format dimacs), and `meshd place` reads placement files",
			request.Name, cmp.Or(request.Format, "its extension suggests"))
	}
	return read, nil
}

func readDIMACS(request api.SolveRequest, _ []api.Member) (*job, error) {
	if request.Colors == 0 {
		return nil, fmt.Errorf("%s: a DIMACS graph does not say how many colours to use; give --colors", request.Name)
	}
	problem, err := dimacs.Read(request.Name, strings.NewReader(request.Text), request.Colors)
	return &job{problem: problem, value: numberValue, decimal: func(cost int64) string { return strconv.FormatInt(cost, 10) }}, err
}

func numberValue(_, label string) api.Value { return api.Value{Text: label, Numeric: true} }
