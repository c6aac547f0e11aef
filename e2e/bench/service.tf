# 25 resources of 7 types, and 6 data sources.
variable "name" { type = string }
variable "vpc" { type = string }

locals {
  tiers = { web = 443, api = 8443, jobs = 9000, cache = 6379 }
  tags  = { Service = var.name }
}

data "aws_caller_identity" "current" {}

data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

data "aws_iam_policy_document" "tier" {
  for_each = local.tiers
  statement {
    actions   = ["sqs:SendMessage", "sqs:ReceiveMessage"]
    resources = ["arn:aws:sqs:*:${data.aws_caller_identity.current.account_id}:${var.name}-${each.key}"]
  }
}

resource "aws_iam_role" "tier" {
  for_each           = local.tiers
  name               = "${var.name}-${each.key}"
  assume_role_policy = data.aws_iam_policy_document.assume.json
  tags               = merge(local.tags, { Tier = each.key })
}

resource "aws_iam_policy" "tier" {
  for_each = local.tiers
  name     = "${var.name}-${each.key}"
  policy   = data.aws_iam_policy_document.tier[each.key].json
}

resource "aws_iam_role_policy_attachment" "tier" {
  for_each   = local.tiers
  role       = aws_iam_role.tier[each.key].name
  policy_arn = aws_iam_policy.tier[each.key].arn
}

resource "aws_security_group" "tier" {
  for_each = local.tiers
  name     = "${var.name}-${each.key}"
  vpc_id   = var.vpc
  tags     = merge(local.tags, { Tier = each.key })
}

resource "aws_vpc_security_group_ingress_rule" "tier" {
  for_each          = local.tiers
  security_group_id = aws_security_group.tier[each.key].id
  cidr_ipv4         = "10.0.0.0/16"
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
}

resource "aws_iam_user" "tier" {
  for_each = local.tiers
  name     = "${var.name}-${each.key}"
}

resource "aws_iam_group" "operators" {
  name = var.name
}
