package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/auth"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := group("token", "Make the tokens with which callers of serve say who they are", `
redoubt token create grafana --scope read --tokens tokens.toml
redoubt serve --tokens tokens.toml --listen :7379`, a.createToken(), a.listTokens())
	cmd.Long = cmd.Short + `.

A running serve follows changes to the file. To revoke a token, delete its table there.`
	return cmd
}

var errNoTokenFile = fault.Invalidf("name the file of tokens with --tokens")

func (a *app) createToken() *cobra.Command {
	cmd := command("create NAME", "Add a token to the file, and print its secret", `
redoubt token create telegraf --scope write --on series/iot --tokens tokens.toml
redoubt token create back-office --scope read,write --on block/default --on 'graph/*' --tokens tokens.toml`, one("NAME", required))
	scopes := cmd.Flags().StringSlice("scope", nil, "`scopes` from among read, write and admin; admin has the others too")
	on := cmd.Flags().StringSlice("on", nil, "`what` it reaches: series/NAME, block/NAME, graph/NAME, the same with * for a name, or *; repeatable (default, but for write: *)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.settings.tokens == "" {
			return errNoTokenFile
		}
		var patterns reach.Reach
		if cmd.Flags().Changed("on") {
			patterns = append(reach.Reach{}, api.Each(*on, strings.TrimSpace)...)
		}
		token, secret, err := auth.Create(a.settings.tokens, args[0], api.Each(*scopes, api.Word[auth.Access]), patterns)
		if err != nil {
			return err
		}
		created := struct {
			auth.Token
			Secret string `json:"secret"`
		}{token, secret}
		return show(a, created, nil, func() {
			a.println("%s", created.Secret)
			a.note("keep this secret of token %s; the file has only its digest", created.Name)
		})
	}
	return cmd
}

func (a *app) listTokens() *cobra.Command {
	cmd := command("list", "List the file's tokens, with their scopes and what they reach", `
redoubt token list --tokens tokens.toml`, cobra.NoArgs)
	cmd.RunE = func(*cobra.Command, []string) error {
		if a.settings.tokens == "" {
			return errNoTokenFile
		}
		tokens, err := auth.ReadFile(a.settings.tokens)
		return show(a, map[string]auth.Tokens{"tokens": append(auth.Tokens{}, tokens...)}, err, func() {
			t := a.newTable("TOKEN", "SCOPES", "ON")
			for _, token := range tokens {
				t.row(token.Name, strings.Join(api.Each(token.Scopes, func(s auth.Access) string { return string(s) }), ","), strings.Join(token.On, ","))
			}
			t.flush()
		})
	}
	return cmd
}
