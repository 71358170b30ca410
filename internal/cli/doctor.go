package cli

import (
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/server"
)

func (a *app) doctorCommand() *cobra.Command { return &cobra.Command{Use: "doctor"} }

func (a *app) doctor(redis.UniversalClient) server.Doctor { return server.Doctor{} }
