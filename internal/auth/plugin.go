package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"parallax/internal/fault"
	"parallax/internal/smallfile"
)

const (
	pluginPackage = "org.apache.pulsar.client.impl.auth."
	// TokenPlugin is Pulsar's name for the plug-in that presents a token.
	TokenPlugin = pluginPackage + "AuthenticationToken"
)

// Plugin is what one of Pulsar's client plug-ins was told to present. The zero value presents nothing.
type Plugin struct {
	Method            Method
	Data              Secret // a token or user:password that was given outright
	TokenFile         string
	CertFile, KeyFile string
	oauth2            *pluginParams
}

// pluginParams are the parameters of all the plug-ins.
type pluginParams struct {
	Token      Secret `json:"token"`
	File       string `json:"file"`
	CertFile   string `json:"tlsCertFile"`
	KeyFile    string `json:"tlsKeyFile"`
	User       string `json:"userId"`
	Password   Secret `json:"password"`
	Type       string `json:"type"`
	IssuerURL  string `json:"issuerUrl"`
	PrivateKey Secret `json:"privateKey"`
	Audience   string `json:"audience"`
	Scope      string `json:"scope"`
	TrustFile  string `json:"trustCertsFilePath"`
}

// ParsePlugin reads a plug-in's name, which is Pulsar's class or one of token, tls, basic
// and oauth2, and its parameters in any form that Pulsar's clients take. It does no I/O.
func ParsePlugin(name string, params Secret) (p Plugin, err error) {
	text := strings.TrimSpace(string(params))
	kind := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(name), pluginPackage), "oauth2.")
	switch kind = strings.TrimPrefix(strings.ToLower(kind), "authentication"); kind {
	case "":
		if text != "" {
			return Plugin{}, fault.New(fault.BadRequest, "authentication parameters need a plug-in: token, tls, basic or oauth2")
		}
	case "disabled":
	case "token":
		p, err = tokenPlugin(text)
	case "tls":
		p, err = certificatePlugin(text)
	case "basic":
		p, err = basicPlugin(text)
	case "oauth2":
		p, err = oauth2Plugin(text)
	default:
		if !strings.Contains(name, ".Authentication") {
			name = hidden // the parameters may have been given in its place
		}
		return Plugin{}, fault.New(fault.Unsupported, "there is no authentication plug-in %.200s: use token, tls, basic or oauth2, or Pulsar's class for one", name)
	}
	if err != nil {
		return Plugin{}, fault.New(fault.BadRequest, "the parameters of the %s plug-in %w", kind, err)
	}
	return p, nil
}

// parseParams reads JSON, or key:value pairs with commas between them. What is neither sets nothing.
func parseParams(text string) (p pluginParams) {
	encoded := []byte(text)
	if !strings.HasPrefix(text, "{") {
		pairs := map[string]string{}
		for pair := range strings.SplitSeq(text, ",") {
			key, value, ok := strings.Cut(pair, ":")
			if !ok && strings.TrimSpace(pair) != "" { // a value has a comma, and would be cut short
				return pluginParams{}
			}
			pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		encoded, _ = json.Marshal(pairs)
	}
	if json.Unmarshal(encoded, &p) != nil {
		return pluginParams{}
	}
	return p
}

func tokenPlugin(text string) (Plugin, error) {
	if strings.HasPrefix(text, "{") {
		p := parseParams(text)
		if text = string(p.Token); text == "" && p.File != "" {
			text = "file:" + strings.TrimPrefix(p.File, "file:")
		}
	}
	if strings.HasPrefix(text, "file:") {
		if path, _ := Location(text).path(); path != "" {
			if _, err := parseToken(path); err == nil { // a failure to open it would quote it
				return Plugin{}, errors.New("have a token in place of a file's name: write token:TOKEN or file:///PATH")
			}
			return Plugin{Method: Token, TokenFile: path}, nil
		}
	} else if token, ok := CleanToken([]byte(strings.TrimPrefix(text, "token:"))); ok && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, ".") {
		return Plugin{Method: Token, Data: token}, nil
	}
	return Plugin{}, errors.New("must be token:TOKEN or file:///PATH")
}

// CleanToken returns the token in a file as people save it, and whether that is all that it holds.
func CleanToken(content []byte) (Secret, bool) {
	text := string(asText(content))
	return Secret(text), text != "" && len(text) <= MaxTokenLen && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func certificatePlugin(text string) (Plugin, error) {
	p := parseParams(text)
	if p.CertFile == "" || p.KeyFile == "" {
		return Plugin{}, errors.New("must be tlsCertFile:PATH,tlsKeyFile:PATH")
	}
	path := func(text string) string {
		path, _ := Location("file:" + strings.TrimPrefix(text, "file:")).path()
		return path
	}
	return Plugin{Method: Certificate, CertFile: path(p.CertFile), KeyFile: path(p.KeyFile)}, nil
}

func basicPlugin(text string) (Plugin, error) {
	p := parseParams(text)
	if p.User == "" || p.Password == "" || strings.Contains(p.User, ":") {
		return Plugin{}, errors.New(`must be {"userId":"USER","password":"PASSWORD"}`)
	}
	return Plugin{Method: Basic, Data: Secret(p.User + ":" + string(p.Password))}, nil
}

// Open returns a Caller's Prove, or nil if there is nothing to present. It fails unless the plug-in's files can be used.
func (p Plugin) Open() (func() (Credential, error), error) {
	switch {
	case p.oauth2 != nil:
		return openOAuth2(*p.oauth2)
	case p.TokenFile != "":
		prove := tokenFile(p.TokenFile)
		_, err := prove()
		return prove, err
	case p.Method == None:
		return nil, nil
	}
	return func() (Credential, error) { return Credential{p.Method, p.Data}, nil }, nil
}

// tokenFile reads the file each time. While that is missing or empty, as in a rotation, it gives the last token.
func tokenFile(path string) func() (Credential, error) {
	var last atomic.Pointer[Credential]
	return func() (Credential, error) {
		content, err := smallfile.Read(path, maxFileSize)
		if token, ok := CleanToken(content); ok && err == nil {
			last.Store(&Credential{Token, token})
		}
		if credential := last.Load(); credential != nil {
			return *credential, nil
		}
		return Credential{}, fault.New(fault.BadRequest, "cannot read the token: %w",
			cmp.Or(err, fmt.Errorf("%s must hold one token and nothing else", path)))
	}
}
