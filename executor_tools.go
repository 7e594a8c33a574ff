package semel

import (
	"cmp"
	"fmt"
	"time"

	"github.com/semelhq/semel/tool"
)

// adopt returns copies of the tools that are fitted to this executor, with their defaults filled in.
func (e *Executor) adopt(given []*tool.Tool) (tools map[string]*tool.Tool, problems []error) {
	tools = map[string]*tool.Tool{}
	for i, original := range given {
		if original == nil {
			problems = append(problems, fmt.Errorf("Config.Tools[%d] is nil; remove it", i))
			continue
		}
		t := *original
		if driver, ok := t.Driver.(goDriver); ok {
			if err := driver.bind(&t, e); err != nil {
				problems = append(problems, fmt.Errorf("the tool %q: %w", t.Name, err))
			}
		}
		if tools[t.Name] != nil {
			problems = append(problems, fmt.Errorf("the tool %q: two tools have this name; rename one", t.Name))
		}
		fillDefaults(&t.Policy)
		tools[t.Name] = &t
	}
	return tools, problems
}

// fillDefaults fills in the parts of a policy that a struct literal leaves at zero.
func fillDefaults(p *tool.Policy) {
	defaults := tool.New("", nil).Policy
	p.Owner.Role = cmp.Or(p.Owner.Role, defaults.Owner.Role)
	p.Owner.ReviewWithin = cmp.Or(p.Owner.ReviewWithin, defaults.Owner.ReviewWithin)
	p.Twins.Within = cmp.Or(p.Twins.Within, defaults.Twins.Within)
	if p.Breaker.After > 0 {
		p.Breaker.Probe = cmp.Or(p.Breaker.Probe, defaults.Breaker.Probe)
	}
	if p.Approval != nil {
		approval := *p.Approval
		approval.ValidFor = cmp.Or(approval.ValidFor, 24*time.Hour)
		p.Approval = &approval
	}
}
