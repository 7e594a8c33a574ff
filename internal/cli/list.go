package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

// A listing is what the list commands share.
type listing struct {
	filter  apiclient.Filter
	limit   uint
	idsOnly bool
	// format is empty unless the list is exported.
	format string
}

func listFlags(cmd *cobra.Command) *listing {
	l := limitFlag(cmd)
	cmd.Flags().BoolVar(&l.idsOnly, "ids", false, "print only the ids, one a line (an odd one as a JSON string), and all of them unless --limit is given")
	return l
}

func limitFlag(cmd *cobra.Command) *listing {
	l := &listing{}
	cmd.Flags().UintVar(&l.limit, "limit", 100, "list at most this `number`; 0 lists them all")
	cmd.PreRun = func(*cobra.Command, []string) {
		// Ids and exports feed another program, where nobody would see that some were left out.
		if !l.idsOnly && l.format == "" || cmd.Flags().Changed("limit") {
			l.filter.Limit = int(l.limit)
		}
	}
	return l
}

// printList prints a page whose rows begin with the id.
func printList[T any](s *session, l *listing, page *intent.Page[T], none string, header []string, row func(*T) []any) {
	switch {
	case s.json:
		s.out.JSON(page)
	case len(page.Items) == 0:
		s.log.Linef("%s", none)
	case l.idsOnly:
		for i := range page.Items {
			s.out.Linef("%s", lineOfID(fmt.Sprint(row(&page.Items[i])[0])))
		}
	default:
		table := &terminal.Table{Header: header}
		for i := range page.Items {
			table.Row(row(&page.Items[i])...)
		}
		s.out.Table(table)
	}
	if page.Next != "" {
		s.log.Linef("There are more than these %d; --limit 0 lists them all.", len(page.Items))
	}
}
