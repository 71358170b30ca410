package tsapi

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
)

const (
	errNoAuth        = refusal("NOAUTH Authentication required.")
	errWrongPassword = refusal("WRONGPASS invalid username-password pair or user is disabled.")
)

// A caller is who a connection has shown itself to be.
type caller struct {
	// secret is "" until it has shown a token.
	secret string
	token  auth.Token
	// outOfReach is set if the token does not reach the store.
	outOfReach error
}

func (c *connection) authenticated() bool { return c.server.config.Tokens == nil || c.secret != "" }

// identify returns the zero caller for a secret that is not known.
func (s *Server) identify(secret string) caller {
	token, known := s.config.Tokens().Identify(secret)
	if !known {
		return caller{}
	}
	return caller{secret, token, token.On.Check(reach.Series, s.config.Store)}
}

// checkToken looks the secret up again, so that a change to the file reaches open connections.
func (c *connection) checkToken() {
	if c.secret != "" {
		c.caller = c.server.identify(c.secret)
	}
}

// logIn takes a token's secret as the password of any user. A failure leaves the caller as it was.
func (c *connection) logIn(secret string) error {
	if c.server.config.Tokens == nil {
		return nil // As on the HTTP listener, a secret that is not needed is ignored.
	}
	found := c.server.identify(secret)
	if found.secret == "" {
		c.logRefusal(errWrongPassword)
		return errWrongPassword
	}
	if found.token.Suspended {
		return suspended(found.token)
	}
	if err := c.server.admit(c); err != nil {
		c.done = true
		return err
	}
	c.caller = found
	return nil
}

func suspended(token auth.Token) error {
	return fault.TryAgainf("the server's file of tokens is broken or being saved, and lacks token %s; try again, or see the server's log", token.Name)
}

// permit returns why the caller may not use a command, if it may not.
func (c *connection) permit(cmd *command) error {
	if cmd.greeting {
		return nil
	}
	err := c.allow(cmd.access)
	if err != nil {
		c.logRefusal(err)
	}
	return err
}

func (c *connection) allow(needed auth.Access) error {
	switch {
	case c.server.config.Tokens == nil:
		return nil
	case c.secret == "":
		return errNoAuth
	case needed == auth.Open:
		return nil
	case c.token.Suspended:
		return suspended(c.token)
	case !c.token.Allows(needed):
		return fault.Newf(fault.ErrForbidden, "token %s lacks the scope %s; use one that has it", c.token.Name, needed)
	}
	return c.outOfReach
}

func (c *connection) logRefusal(err error) {
	c.server.logRefusal.Do(func() {
		c.server.config.Logger.Warn("a caller was refused", "from", c.raw.RemoteAddr().String(), "error", err)
	})
}
