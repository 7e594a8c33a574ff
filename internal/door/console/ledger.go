package console

import (
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/core/wire"
)

type ledgerPage struct {
	wire.Restore
	MayAccept bool
}

// RepairInWords says what the last repair did.
func (p ledgerPage) RepairInWords() string { return view.DescribeRepair(p.LastRepair.Repair) }

func (c *Console) ledger(v *visit) (err error) {
	page := ledgerPage{MayAccept: isAdmin(v.Actor)}
	page.Restore, err = c.service.Restore(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	return c.pages.show(v, "ledger", heading{"Ledger", controlsSection, true}, page)
}

func (c *Console) acceptLoss(v *visit) error {
	before, err := c.service.Standing(v.Context())
	if err != nil {
		return err
	}
	_, err = c.service.AcceptLoss(v.Context(), v.Actor, v.field("note"))
	if err == nil && before.State != wire.Stopped {
		err = tooLate("Calls were no longer stopped, so there was no loss to accept.")
	}
	return c.afterwards(v, err, c.links.Page("/ledger"), c.ledger)
}
