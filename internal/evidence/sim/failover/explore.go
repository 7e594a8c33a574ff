package failover

import (
	"fmt"
	"slices"
	"strings"
)

// A Model bounds the worlds that are tried.
type Model struct {
	// Faults counts restarts, restores and failovers. There may be at most 2, and at most 8 Commits.
	Faults, Backups, Commits int
	// Without, if set, is a rule that the protocol goes without.
	Without Rule
}

// A move is a step, with the executor and the database that it uses.
type move struct{ step, executor, database uint8 }

func (mv move) String() string {
	switch s := steps[mv.step]; {
	case !s.byExecutor:
		return fmt.Sprintf("database %d %s", mv.database+1, s.name)
	case !s.onDatabase:
		return fmt.Sprintf("executor %d %s", mv.executor+1, s.name)
	default:
		return fmt.Sprintf("executor %d %s on database %d", mv.executor+1, s.name, mv.database+1)
	}
}

func allMoves() (moves []move) {
	for i, s := range steps {
		for _, mv := range []move{{uint8(i), 0, 0}, {uint8(i), 1, 0}, {uint8(i), 0, 1}, {uint8(i), 1, 1}} {
			if (s.byExecutor || mv.executor == 0) && (s.onDatabase || mv.database == 0) {
				moves = append(moves, mv)
			}
		}
	}
	return moves
}

// A visit is a world, and how it was first reached.
type visit struct {
	world
	from int
	by   move
}

// Explore tries every order of steps, and returns how many worlds it met. Its error tells the shortest way to a broken promise.
func (m Model) Explore() (worlds int, err error) {
	visits, moves := []visit{{world: newWorld()}}, allMoves()
	seen := map[world]struct{}{visits[0].world: {}}
	next := new(world)
	for i := 0; i < len(visits); i++ {
		for _, mv := range moves {
			*next = visits[i].world
			if !steps[mv.step].do(m, next, &next.executors[mv.executor], &next.databases[mv.database]) {
				continue
			}
			m.forgetUnread(next)
			mirrored := *next // The executors are alike, so their order makes no other world.
			slices.Reverse(mirrored.executors[:])
			_, isSeen := seen[*next]
			if _, isMirrored := seen[mirrored]; isSeen || isMirrored {
				continue
			}
			seen[*next] = struct{}{}
			visits = append(visits, visit{*next, i, mv})
			if broken := next.broken(); broken != "" {
				return len(visits), fmt.Errorf("%s:\n%s", broken, story(visits))
			}
		}
	}
	return len(visits), nil
}

// forgetUnread clears what no step will read again, so that worlds which differ only in that count as one.
func (m Model) forgetUnread(w *world) {
	if int(w.faults) < m.Faults {
		return
	}
	w.backup, w.backups = database{}, 0
	needsWitness := false
	for i := range w.databases {
		db := &w.databases[i]
		if db.state == open {
			db.through = 0
		}
		needsWitness = needsWitness || db.state == restarted || db.state == repairing
	}
	if !needsWitness {
		w.witness, w.messages = [maxMessages]message{}, 0
	}
}

// story tells the moves that led to the last visit.
func story(visits []visit) string {
	var lines []string
	for i := len(visits) - 1; i > 0; i = visits[i].from {
		lines = append(lines, "  "+visits[i].by.String())
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}
