from django.core.exceptions import PermissionDenied
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.services import invite
from annotate.studies import protocols, services
from annotate.studies.access import studies_of, study_for, visitor
from annotate.studies.models import Role
from annotate.studies.serializers import (
    InvitationSerializer,
    LabelSerializer,
    MemberSerializer,
    NewLabelSerializer,
    ProtocolSerializer,
    StudySerializer,
)
from annotate.web.api import validated


class Studies(APIView):
    @extend_schema(operation_id="studies_list", responses=StudySerializer(many=True))
    def get(self, request: Request) -> Response:
        """The studies that you are a member of."""
        return Response(StudySerializer(studies_of(visitor(request)).prefetch_related("labels"), many=True).data)

    @extend_schema(request=StudySerializer, responses={201: StudySerializer})
    def post(self, request: Request) -> Response:
        """Create a study with the default labels."""
        if not visitor(request).is_superuser:
            raise PermissionDenied("Only the admin of this installation creates studies.")
        study = services.create_study(by=visitor(request), **validated(StudySerializer, request))
        return Response(StudySerializer(study).data, status=201)


class OneStudy(APIView):
    serializer_class = StudySerializer

    def get(self, request: Request, slug: str) -> Response:
        """A study's settings and labels."""
        return Response(StudySerializer(study_for(request, slug, Role.TRACER)).data)

    def patch(self, request: Request, slug: str) -> Response:
        """Change a study's settings."""
        study = study_for(request, slug, Role.ADMIN)
        services.change_study(study=study, by=visitor(request), **validated(StudySerializer, request))
        return Response(StudySerializer(study).data)


class Labels(APIView):
    @extend_schema(request=NewLabelSerializer, responses={201: LabelSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Add a label. It is unknown on the frames that are already traced."""
        study = study_for(request, slug, Role.ADMIN)
        label = services.add_label(study=study, by=visitor(request), **validated(NewLabelSerializer, request))
        return Response(LabelSerializer(label).data, status=201)


class OneLabel(APIView):
    serializer_class = LabelSerializer

    def patch(self, request: Request, slug: str, pk: int) -> Response:
        """Change a label. Its index stays."""
        label = get_object_or_404(study_for(request, slug, Role.ADMIN).labels, pk=pk)
        services.change_label(label=label, by=visitor(request), **validated(LabelSerializer, request))
        return Response(LabelSerializer(label).data)

    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Remove a label that no frame was traced with."""
        label = get_object_or_404(study_for(request, slug, Role.ADMIN).labels, pk=pk)
        services.remove_label(label=label, by=visitor(request))
        return Response(status=204)


class Members(APIView):
    @extend_schema(responses=MemberSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The study's members."""
        members = study_for(request, slug, Role.ADMIN).memberships.select_related("user").order_by("pk")
        return Response(MemberSerializer(members, many=True).data)


class OneMember(APIView):
    serializer_class = MemberSerializer

    def put(self, request: Request, slug: str, pk: int) -> Response:
        """Change a member's role."""
        membership = get_object_or_404(study_for(request, slug, Role.ADMIN).memberships, pk=pk)
        services.change_role(membership=membership, by=visitor(request), **validated(MemberSerializer, request))
        return Response(MemberSerializer(membership).data)

    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Remove a member. Their tracings stay."""
        membership = get_object_or_404(study_for(request, slug, Role.ADMIN).memberships, pk=pk)
        services.change_role(membership=membership, role=None, by=visitor(request))
        return Response(status=204)


class Invitations(APIView):
    @extend_schema(request=InvitationSerializer, responses={201: InvitationSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Make a link that lets one person join."""
        study = study_for(request, slug, Role.ADMIN)
        path = invite(study=study, by=visitor(request), **validated(InvitationSerializer, request))
        return Response({"link": request.build_absolute_uri(path)}, status=201)


class CurrentProtocol(APIView):
    serializer_class = ProtocolSerializer

    def get(self, request: Request, slug: str) -> Response:
        """The tracing protocol in force."""
        return Response(ProtocolSerializer(study_for(request, slug, Role.TRACER).protocols.latest()).data)

    def put(self, request: Request, slug: str) -> Response:
        """Make a new version of the protocol's text."""
        study = study_for(request, slug, Role.ADMIN)
        protocol = protocols.revise(study=study, by=visitor(request), **validated(ProtocolSerializer, request))
        return Response(ProtocolSerializer(protocol).data)
