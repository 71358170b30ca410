package sqlurl

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mysqlURLConnector takes a URL without its scheme.
func mysqlURLConnector(rest string) (driver.Connector, error) {
	u, err := url.Parse("mysql://" + rest)
	if err != nil || passwordSpills(rest) {
		return nil, errMalformed
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformed
	}
	address := "tcp(" + net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306")) + ")"
	if socket := take(options, "socket"); socket != "" {
		address = "unix(" + socket + ")"
	}
	password, _ := u.User.Password()
	user, password := cmp.Or(take(options, "user"), u.User.Username()), cmp.Or(take(options, "password"), password)

	// The driver reads some options without unescaping them, such as charset=a,b.
	query := strings.ReplaceAll(options.Encode(), "%2C", ",")
	config, err := mysql.ParseDSN(address + "/" + url.PathEscape(strings.TrimPrefix(u.Path, "/")) + "?" + query)
	if err != nil {
		return nil, fmt.Errorf("%w; correct the address", err)
	}
	config.User, config.Passwd = user, password
	return mysqlConnector(config, options.Has("interpolateParams"))
}

func take(options url.Values, name string) string {
	defer options.Del(name)
	return options.Get(name)
}

func mysqlDSNConnector(dsn string) (driver.Connector, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, errors.New("it is malformed; check the options, and write USER:PASSWORD@tcp(HOST:PORT)/DATABASE")
	}
	return mysqlConnector(config, strings.Contains(dsn, "interpolateParams="))
}

func mysqlConnector(config *mysql.Config, interpolationChosen bool) (driver.Connector, error) {
	if config.DBName == "" {
		return nil, errors.New("it names no database; add /DATABASE after the host")
	}
	if err := applySSLOptions(config); err != nil {
		return nil, err
	}
	if !interpolationChosen {
		config.InterpolateParams = true // One round trip for a statement, not two.
	}
	config.Timeout = cmp.Or(config.Timeout, dialTimeout)
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	return boundedHandshake{connector, config}, err
}

// boundedHandshake gives up on a server that accepts and then says nothing. The
// driver's own timeout covers only the dial.
type boundedHandshake struct {
	driver.Connector
	config *mysql.Config
}

func (b boundedHandshake) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	return b.Connector.Connect(ctx)
}

// applySSLOptions acts on the TLS options of MySQL's own client, which the driver
// would take for server variables.
func applySSLOptions(config *mysql.Config) error {
	option := func(name string) string {
		defer delete(config.Params, name)
		return config.Params[name]
	}
	mode, ca, cert, key := strings.ToUpper(option("ssl-mode")), option("ssl-ca"), option("ssl-cert"), option("ssl-key")
	if mode+ca+cert+key == "" {
		return nil
	}

	secure := new(tls.Config)
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("%w; check ssl-ca", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate; check ssl-ca", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("%w; check ssl-cert and ssl-key", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}

	switch mode {
	case "", "VERIFY_IDENTITY":
	case "VERIFY_CA":
		secure.InsecureSkipVerify, secure.VerifyConnection = true, verifyChain(secure.RootCAs)
	case "REQUIRED", "PREFERRED":
		secure.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, mode == "PREFERRED"
		if ca != "" {
			secure.VerifyConnection = verifyChain(secure.RootCAs)
		}
	case "DISABLED":
		secure, config.TLSConfig = nil, "false"
	default:
		return fmt.Errorf("ssl-mode %s is unknown; choose DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	config.TLS = secure
	return nil
}

// verifyChain checks who signed the server's certificate, but not whose it is.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
