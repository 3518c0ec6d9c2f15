// Package profiles holds the built-in profiles.
package profiles

import "embed"

// Files has one NAME.yaml for each built-in profile.
//
//go:embed *.yaml
var Files embed.FS

// Schema is the JSON Schema of a profile. A test of package profile generates it from the types.
//
//go:embed schema.json
var Schema string
