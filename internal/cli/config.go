package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
)

func (a *app) configFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.config, "config", "c", "semel.yaml", "the configuration `file`")
}

func (a *app) loadConfig() (*config.Config, error) {
	cfg, err := config.Load(a.config)
	return cfg, a.adviseInit(err)
}

func (a *app) loadLocalConfig() (*config.Config, error) {
	cfg, err := config.LoadLocal(a.config)
	return cfg, a.adviseInit(err)
}

func (a *app) adviseInit(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s; run `semel init` to write one, or name yours with --config", a.config)
	}
	return err
}
