# A CloudFormation template with what cluster.yaml needs in an AWS account: a firewall, the head's rights, and a bucket.
# Without these, Ray would open SSH to the world and give the head all of EC2 and S3. docs/clusters.md has the command.
AWSTemplateFormatVersion: "2010-09-09"

Parameters:
  SshFrom:
    Description: The addresses from which you connect, such as 203.0.113.7/32
    Type: String
    AllowedPattern: (\d{1,3}\.){3}\d{1,3}/([89]|[12]\d|3[0-2])
  ClusterName:
    Description: The cluster_name of cluster.yaml
    Type: String
    Default: rlsweep

Outputs:
  SecurityGroup:
    Value: !GetAtt Nodes.GroupId
  Bucket:
    Value: !Sub s3://${Results}

Resources:
  Nodes:  # in the region's default VPC
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from the owner, and anything between the nodes
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: !Ref SshFrom}
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !GetAtt Nodes.GroupId
      SourceSecurityGroupId: !GetAtt Nodes.GroupId
      IpProtocol: "-1"

  Results:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain  # so that deleting the stack deletes no result
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:  # A killed upload leaves parts, which are billed but not listed.
        Rules: [{Status: Enabled, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}}]

  HeadProfile:  # The workers get no rights at all.
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: !Sub ${ClusterName}-head
      Roles: [!Ref Head]
  Head:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
      Policies:
        - PolicyName: head
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ListResults
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Results.Arn
              - Sid: KeepResults
                Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
                Resource: !Sub ${Results.Arn}/*
              - Sid: Look  # AWS cannot limit these to some resources
                Effect: Allow
                Action:
                  - ec2:DescribeInstances
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeSecurityGroups
                  - ec2:DescribeSubnets
                Resource: "*"
              - Sid: LaunchWorkers
                Effect: Allow
                Action: ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:RequestTag/ray-cluster-name: !Ref ClusterName
                    aws:RequestTag/ray-node-type: worker
              - Sid: EquipWorkers
                Effect: Allow
                Action: ec2:RunInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/${Nodes.GroupId}
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:subnet/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
              - Sid: TagAtLaunch
                Effect: Allow
                Action: ec2:CreateTags
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {"ec2:CreateAction": RunInstances}}
              - Sid: ManageWorkers
                Effect: Allow
                Action: ["ec2:CreateTags", "ec2:StartInstances", "ec2:StopInstances", "ec2:TerminateInstances"]
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/ray-cluster-name: !Ref ClusterName
                    aws:ResourceTag/ray-node-type: worker
              - Sid: FirstSpotRequest  # of an account, which makes the role with which EC2 runs spot instances
                Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: "*"
                Condition: {StringEquals: {"iam:AWSServiceName": spot.amazonaws.com}}
