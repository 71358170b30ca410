package cli

import (
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/server"
)

func (a *app) planCommand() *cobra.Command { return &cobra.Command{Use: "plan"} }

func (a *app) planner(redis.UniversalClient) server.Planner { return server.Planner{} }
