# 25 resources of 10 types.
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_subnet" "main" {
  count      = 6
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

resource "aws_route_table" "main" {
  count  = 2
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "out" {
  route_table_id         = aws_route_table.main[0].id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_route_table_association" "main" {
  count          = 6
  subnet_id      = aws_subnet.main[count.index].id
  route_table_id = aws_route_table.main[count.index % 2].id
}

resource "aws_security_group" "main" {
  count  = 3
  name   = "tier-${count.index}"
  vpc_id = aws_vpc.main.id
}

resource "aws_eip" "main" {
  count = 2
}

resource "aws_iam_role" "main" {
  count = 2
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Action = "sts:AssumeRole", Effect = "Allow", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "main" {
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Action = "ec2:Describe*", Effect = "Allow", Resource = "*" }]
  })
}
