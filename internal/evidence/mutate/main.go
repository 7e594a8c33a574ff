// Mutate shows that the evidence can fail. It removes each safety rule in turn,
// by a patch that the go command lays over the source, and sees the simulator
// or a test catch it. Run it in the module's folder, with the names of some
// patches or with none for all.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
)

func main() {
	intents := flag.Int("intents", 100_000, "how many intents the simulator may take to catch a removal")
	verbose := flag.Bool("v", false, "show each objection")
	flag.Parse()
	objections := io.Discard
	if *verbose {
		objections = os.Stderr
	}
	if err := run(flag.Args(), *intents, objections); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(names []string, intents int, objections io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	patches, err := choose(names)
	if err != nil {
		return err
	}
	b := bench{intents: intents}
	if b.root, err = os.Getwd(); err != nil {
		return err
	}
	if _, err := os.Stat("go.mod"); err != nil {
		return errors.New("there is no go.mod here; run it in the module's folder")
	}
	if b.folder, err = os.MkdirTemp("", "semel-mutate-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.folder) }()

	fmt.Print("| Patch | The rule that it removes | Caught by |\n|---|---|---|\n")
	var missed []string
	sound := map[string]bool{}
	for _, p := range patches {
		if !sound[p.judge()] {
			if objection, err := b.try(ctx, p, false); err != nil || objection != "" {
				return errors.Join(fmt.Errorf("%s must pass with no patch\n%s", p.judge(), objection), err)
			}
			sound[p.judge()] = true
		}
		objection, err := b.try(ctx, p, true)
		if err != nil {
			return err
		}
		by := p.judge()
		if objection == "" {
			by, missed = "**nothing**", append(missed, p.name)
		}
		fmt.Printf("| `%s` | %s | %s |\n", p.name, p.rule, by)
		_, _ = io.WriteString(objections, objection)
	}
	if missed != nil {
		return fmt.Errorf("nothing caught %v", missed)
	}
	return nil
}

func choose(names []string) ([]patch, error) {
	patches, err := readPatches()
	for _, name := range names {
		if err == nil && !slices.ContainsFunc(patches, func(p patch) bool { return p.name == name }) {
			err = fmt.Errorf("there is no patch %q; name one of the files in internal/evidence/mutate/patches, without .patch", name)
		}
	}
	return slices.DeleteFunc(patches, func(p patch) bool { return len(names) > 0 && !slices.Contains(names, p.name) }), err
}
