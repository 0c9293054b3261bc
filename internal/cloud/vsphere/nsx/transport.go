package nsx

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/cloud/call"
	"berth.internal/berth/internal/cloud/vsphere/config"
)

// idleTimeout also ends the connections of a client that has been replaced.
const idleTimeout = 50 * time.Second

// connect returns the client for the manager. It reads the files anew after disconnect, so a
// new CA or certificate needs no restart.
func (c *Client) connect(ctx context.Context) (*http.Client, error) {
	return c.manager.Get(ctx, func() (*http.Client, time.Duration, error) {
		settings, err := managerTLS(c.config)
		if err != nil {
			return nil, 0, call.Fail(cloud.Unauthenticated, err.Error(), "Correct the file, or its name in the cloud config", err)
		}
		return newHTTPClient(settings), 0, nil
	})
}

func (c *Client) disconnect() {
	if client, isOpen := c.manager.Peek(); isOpen {
		c.manager.Forget()
		client.CloseIdleConnections()
	}
}

// newHTTPClient follows no redirect, which would carry a token or a certificate to another server.
func newHTTPClient(settings *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     settings,
			TLSHandshakeTimeout: callTimeout,
			MaxIdleConnsPerHost: width,
			IdleConnTimeout:     idleTimeout,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func managerTLS(c *config.NSX) (*tls.Config, error) {
	settings := &tls.Config{InsecureSkipVerify: c.Insecure}
	var caErr, certificateErr error
	if c.CAFile != "" {
		settings.RootCAs = x509.NewCertPool()
		caErr = addCA(settings.RootCAs, c)
	}
	if c.CertificateFile != "" {
		var certificate tls.Certificate
		certificate, certificateErr = readCertificate(c)
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, errors.Join(caErr, certificateErr)
}

func addCA(pool *x509.CertPool, c *config.NSX) error {
	data, err := contentOf(c.CAFile, c.CA)
	if err == nil && !pool.AppendCertsFromPEM(data) {
		err = fmt.Errorf("%s has no certificate", c.CAFile)
	}
	if err != nil {
		return fmt.Errorf("the CA file of NSX cannot be used: %w; it must hold PEM certificates", err)
	}
	return nil
}

func readCertificate(c *config.NSX) (tls.Certificate, error) {
	certificate, certificateErr := contentOf(c.CertificateFile, c.Certificate)
	key, keyErr := contentOf(c.KeyFile, c.Key)
	for _, err := range []error{certificateErr, keyErr} {
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("the client certificate for NSX cannot be read: %w; check that the file is mounted", err)
		}
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		// The parser's words may quote the key.
		return tls.Certificate{}, fmt.Errorf("%s and %s are not a client certificate for NSX and its key; "+
			"give both in PEM, the key with no passphrase", c.CertificateFile, c.KeyFile)
	}
	return pair, nil
}

func contentOf(path string, known []byte) ([]byte, error) {
	if known != nil {
		return known, nil
	}
	return os.ReadFile(path)
}
