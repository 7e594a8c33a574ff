package cli

import "github.com/spf13/cobra"

func (a *app) relay() *cobra.Command { return &cobra.Command{Use: "relay", Hidden: true} }
