package constraints

// dpop is Petcu and Faltings' dynamic programming on a pseudo-tree. Each variable
// sends its parent the best score of its subtree for every combination of its
// context; the root chooses, and the choices go back down. Within a node, both
// waves travel as far as they can in one round. The plan has already checked
// that the tables fit their bound.
type dpop struct {
	*piece
	buckets []bucket // for each variable
	byID    map[int32]*factor
	waiting []int     // for each own variable, the children yet to send a table
	tables  [][]score // from each variable to its parent
	choices [][]int32 // each own variable's best value, for each row of its table
	optimum []int32
	trial   []int32 // values under consideration
}

func newDPOP(p *piece) algorithm {
	d := &dpop{
		piece: p, buckets: make([]bucket, len(p.Vars)), byID: make(map[int32]*factor, len(p.Factors)),
		waiting: make([]int, p.Own), tables: make([][]score, len(p.Vars)), choices: make([][]int32, p.Own),
		optimum: make([]int32, p.Own), trial: make([]int32, len(p.Vars)),
	}
	for _, b := range p.Buckets {
		d.buckets[b.Var] = b
	}
	for i := range p.Factors {
		d.byID[p.Factors[i].ID] = &p.Factors[i]
	}
	return d
}

func (d *dpop) step(round int, notes []note) {
	if round == 0 {
		for v := range Var(d.Own) {
			if d.waiting[v] = len(d.buckets[v].Children); d.waiting[v] == 0 {
				notes = append(notes, note{Var: v, Partner: noVar})
			}
		}
	}
	// A note is a leaf's cue, a child's table, or the row that a parent chose.
	for i := 0; i < len(notes); i++ {
		switch n := notes[i]; {
		case n.Scores != nil:
			parent := d.local[n.Partner]
			d.tables[n.Var], notes[i].Scores = n.Scores, nil
			if d.waiting[parent]--; d.waiting[parent] == 0 {
				notes = d.ascend(parent, notes)
			}
		case n.Partner == noVar:
			notes = d.ascend(n.Var, notes)
		default:
			notes = d.descend(n.Var, n.Choice, notes)
		}
	}
	// All move together, so that no half-made assignment is ever judged.
	if round == d.ProofRound-1 {
		for v, value := range d.optimum {
			d.move(Var(v), value)
		}
	}
}

// deliver queues a note for this round if its reader is on this node.
func (d *dpop) deliver(reader Var, n note, queue []note) []note {
	if d.owns(reader) {
		return append(queue, n)
	}
	d.postTo(d.Vars[reader].Node, n)
	return queue
}

func (d *dpop) ascend(v Var, queue []note) []note {
	table, parent := d.eliminate(v), d.buckets[v].Parent
	if parent == noVar {
		return d.descend(v, 0, queue)
	}
	return d.deliver(parent, note{Var: v, Partner: d.Vars[parent].ID, Scores: table}, queue)
}

func (d *dpop) descend(v Var, row int32, queue []note) []note {
	d.enter(v, int(row))
	d.optimum[v] = d.choices[v][row]
	d.trial[v] = d.optimum[v]
	for _, child := range d.buckets[v].Children {
		queue = d.deliver(child, note{Var: child, Choice: int32(d.row(child))}, queue)
	}
	return queue
}

// eliminate minimises over one variable, for each combination of its context.
func (d *dpop) eliminate(v Var) []score {
	b, rows := d.buckets[v], 1
	for _, above := range b.Context {
		rows *= len(d.domain(above))
	}
	factors := make([]*factor, len(b.Factors))
	for i, id := range b.Factors {
		factors[i] = d.byID[id]
	}
	table := make([]score, rows)
	d.choices[v] = make([]int32, rows)
	for row := range table {
		d.enter(v, row)
		for value := range int32(len(d.domain(v))) {
			d.trial[v] = value
			var sum score
			for _, f := range factors {
				sum = sum.plus(scoreOf(f.rule.cost(f, d.trial)))
			}
			for _, child := range b.Children {
				sum = sum.plus(d.tables[child][d.row(child)])
			}
			if value == 0 || sum.less(table[row]) {
				table[row], d.choices[v][row] = sum, value
			}
		}
	}
	for _, child := range b.Children {
		d.tables[child] = nil
	}
	return table
}

// row is where the trial values fall in a variable's table.
func (d *dpop) row(v Var) int {
	row := 0
	for _, above := range d.buckets[v].Context {
		row = row*len(d.domain(above)) + int(d.trial[above])
	}
	return row
}

// enter sets the trial values to one row of a variable's table.
func (d *dpop) enter(v Var, row int) {
	context := d.buckets[v].Context
	for i := len(context) - 1; i >= 0; i-- {
		size := len(d.domain(context[i]))
		d.trial[context[i]], row = int32(row%size), row/size
	}
}
