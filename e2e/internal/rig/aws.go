package rig

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// DummyKeys are provider arguments that moto accepts.
const DummyKeys = "access_key = \"test\"\n  secret_key = \"test\""

// VPC is the smallest useful AWS configuration, less its provider block.
const VPC = `
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}
`

// Moto is the URL of a stand-in for AWS on loopback.
type Moto string

var motoAddress = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

// StartMoto starts a server for the rest of the test.
func (l *Lab) StartMoto() Moto {
	l.Helper()
	job := l.Start(exec.Command(l.Tool(tools.Moto), "-H", "127.0.0.1", "-p", "0"))
	l.Await("moto listens", func() bool { return !job.Running() || motoAddress.MatchString(job.Output()) })
	if !job.Running() {
		l.Fatalf("%v", job.Wait())
	}
	return Moto(motoAddress.FindStringSubmatch(job.Output())[1])
}

// Provider returns an AWS provider block with every endpoint in use pointed at moto.
func (m Moto) Provider(region string, arguments ...string) string {
	return fmt.Sprintf(`
provider "aws" {
  region                  = %q
  skip_metadata_api_check = true
  s3_use_path_style       = true
  %s
  endpoints {
    ec2       = %[3]q
    iam       = %[3]q
    s3        = %[3]q
    s3control = %[3]q
    sts       = %[3]q
  }
}
`, region, strings.Join(arguments, "\n  "), m)
}

// Require returns the block that pins real providers, under the address that their mirrors have.
func Require(providers ...tools.Tool) string {
	var entries strings.Builder
	for _, provider := range providers {
		_, name, _ := strings.Cut(provider.Source(), "/")
		fmt.Fprintf(&entries, "    %s = { source = \"registry.terraform.io/%s\", version = %q }\n", name, provider.Source(), provider.Version)
	}
	return "terraform {\n  required_providers {\n" + entries.String() + "  }\n}\n"
}

// RequireTest returns the block that pins the test provider for a protocol.
func RequireTest(protocol int) string {
	return fmt.Sprintf("terraform {\n  required_providers {\n    test = { source = %q, version = \"%d.0.0\" }\n  }\n}\n", TestSource, protocol)
}

// VPCs asks moto itself for the sorted ids of a region's VPCs, the default one aside.
func (m Moto) VPCs(l *Lab, region string) (ids []string) {
	l.Helper()
	request, err := http.NewRequest(http.MethodPost, string(m), strings.NewReader("Action=DescribeVpcs&Version=2016-11-15"))
	l.Check(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20200101/"+region+"/ec2/aws4_request, SignedHeaders=host, Signature=0")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	l.Check(err)
	defer func() { _ = response.Body.Close() }()
	var listing struct {
		VPCs []struct {
			ID      string `xml:"vpcId"`
			Default bool   `xml:"isDefault"`
		} `xml:"vpcSet>item"`
	}
	l.Check(xml.NewDecoder(response.Body).Decode(&listing))
	for _, vpc := range listing.VPCs {
		if !vpc.Default {
			ids = append(ids, vpc.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

// S3Backend makes a bucket, and returns the block that keeps a state in it.
func (m Moto) S3Backend(l *Lab, cli tools.Tool, bucket string) string {
	l.Helper()
	request, err := http.NewRequest(http.MethodPut, string(m)+"/"+bucket, nil)
	l.Check(err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	l.Check(err)
	l.Check(response.Body.Close())
	endpoint := fmt.Sprintf("endpoints = { s3 = %q }\n    use_path_style = true\n    use_lockfile = true\n    skip_requesting_account_id = true", m)
	if cli.Version == tools.Terraform157.Version {
		endpoint = fmt.Sprintf("endpoint = %q\n    force_path_style = true", m)
	}
	return fmt.Sprintf(`
terraform {
  backend "s3" {
    bucket                      = %q
    key                         = "state"
    region                      = "us-east-1"
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    %s
    %s
  }
}
`, bucket, DummyKeys, endpoint)
}
